// Package scenarios holds the end-to-end tests. They boot the lab and drive the real program in it,
// and are built only with the tag "lab": see the Makefile.
package scenarios
