// Package text cleans what people and programs hand us, and words what we hand back.
package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rdma-setup/internal/lazy"
)

// ReadAtMost reads all of r, and refuses input past limit without reading the rest.
func ReadAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("larger than the limit of %s", Size(int64(limit)))
	}
	return data, nil
}

var (
	lineEnds   = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\u00a0", " ", "\u200b", "", "\ufeff", "")
	promptLine = lazy.Regexp(`^\s*(\$ |\$$|\[?[\w.-]+@[\w.-]+[: ][^#$]*[#$%]( |$)|` + "```" + `)`)
)

// Lines splits a saved or pasted file into lines, without its encoding marks and colours.
// Shell prompts and code fences become empty lines, so that line numbers stay true.
func Lines(data []byte) []string {
	lines := linesWithPrompts(data)
	for i, line := range lines {
		if _, isPrompt := cutPrompt(line); isPrompt {
			lines[i] = ""
		}
	}
	return lines
}

func cutPrompt(line string) (typed string, isPrompt bool) {
	if !strings.ContainsAny(line, "$@`") {
		return "", false
	}
	at := promptLine().FindStringIndex(line)
	if at == nil {
		return "", false
	}
	return line[at[1]:], true
}

func linesWithPrompts(data []byte) []string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	data = bytes.TrimRight(data, "\x00\x1a")
	lines := strings.Split(lineEnds.Replace(string(data)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(stripControls(line), " \t")
	}
	return lines
}
