package answers

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// MaxSize bounds an answers file.
const MaxSize = 64 << 10

// Mistakes lists every wrong key and value of a file, each with its line.
type Mistakes []error

func (m Mistakes) Error() string { return errors.Join(m...).Error() }

// Parse reads an answers file. A file with wrong keys or values gives Mistakes.
func Parse(steps *catalog.Catalog, data []byte) (step.Answers, error) {
	document := []byte(strings.Join(text.Lines(data), "\n"))
	if err := toml.Unmarshal(document, new(map[string]any)); err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			if lines := strings.Split(string(document), "\n"); line <= len(lines) && strings.ContainsAny(lines[line-1], "“”„‘’") {
				message = "it has curly quotes, as a word processor or a web page makes them; type plain ones"
			}
			return nil, fmt.Errorf("line %d: %s (a line should read: key = \"value\")", line, message)
		}
		return nil, errors.New(message)
	}
	reader := fileReader{steps: steps, answers: step.Answers{}}
	reader.parser.Reset(document)
	table := ""
	for reader.parser.NextExpression() {
		expression := reader.parser.Expression()
		if expression.Kind == unstable.KeyValue {
			reader.keyValue(table, expression)
		} else {
			table, _ = reader.name("", expression)
		}
	}
	if len(reader.mistakes) > 0 {
		return reader.answers, reader.mistakes
	}
	return reader.answers, nil
}

// fileReader walks the syntax tree, because a decoder forgets which line a value came from.
type fileReader struct {
	parser   unstable.Parser
	steps    *catalog.Catalog
	answers  step.Answers
	mistakes Mistakes
}

func (r *fileReader) name(prefix string, node *unstable.Node) (name string, line int) {
	for parts := node.Key(); parts.Next(); {
		prefix += "." + strings.ToLower(string(parts.Node().Data))
		line = r.parser.Shape(parts.Node().Raw).Start.Line
	}
	return strings.TrimPrefix(prefix, "."), line
}

func (r *fileReader) keyValue(table string, node *unstable.Node) {
	name, line := r.name(table, node)
	value := node.Value()
	if value.Kind == unstable.InlineTable {
		for members := value.Children(); members.Next(); {
			r.keyValue(name, members.Node())
		}
		return
	}
	if err := r.store(name, value, &line); err != nil {
		r.mistakes = append(r.mistakes, fmt.Errorf("line %d: %w", line, err))
	}
}

// store moves line on to the list item that it is reading.
func (r *fileReader) store(name string, value *unstable.Node, line *int) error {
	if name == "version" {
		version, err := strconv.Atoi(string(value.Data))
		if err != nil || version < 1 || version > formatVersion {
			return fmt.Errorf("this release reads answers of version %d, not %q", formatVersion, value.Data)
		}
		return nil
	}
	key, err := r.steps.Key(name)
	if err != nil {
		return err
	}
	if _, twice := r.answers[name]; twice {
		return fmt.Errorf("%s is given twice", name)
	}
	items := []*unstable.Node{value}
	if key.Type() == step.ListValue && value.Kind == unstable.Array {
		items = nil
		for children := value.Children(); children.Next(); {
			items = append(items, children.Node())
		}
	}
	r.answers[name] = []string{}
	for _, item := range items {
		spelt, err := spell(key, item)
		if err != nil {
			return err
		}
		// The parser keeps no place for true and false.
		if item.Kind != unstable.Bool {
			*line = r.parser.Shape(item.Raw).Start.Line
		}
		accepted, err := key.Accept(spelt)
		if err != nil {
			return err
		}
		r.answers[name] = append(r.answers[name], accepted)
	}
	return nil
}

// spell gives a value as text. Any key takes text, and the key's type decides what else.
func spell(key step.KeyInfo, item *unstable.Node) (string, error) {
	written := string(item.Data)
	switch {
	case item.Kind == unstable.String, item.Kind == unstable.Integer && key.Type() == step.NumberValue:
		return written, nil
	case item.Kind == unstable.Bool && key.Type() == step.YesNoValue && written == "true":
		return step.Yes, nil
	case item.Kind == unstable.Bool && key.Type() == step.YesNoValue:
		return step.No, nil
	case key.Type() == step.NumberValue:
		return "", fmt.Errorf("%s takes a whole number: %s", key.Name, key.About)
	}
	return "", fmt.Errorf("%s takes text in quotes: %s", key.Name, key.About)
}
