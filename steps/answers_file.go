package steps

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"rdma-setup/internal/system/text"
)

// MaxAnswersSize bounds an answers file.
const MaxAnswersSize = 64 << 10

// ParseAnswers reads an answers file. Its error names every wrong key and value, each with its line.
func ParseAnswers(data []byte) (Answers, error) {
	document := []byte(strings.Join(text.Lines(data), "\n"))
	if err := toml.Unmarshal(document, new(map[string]any)); err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("line %d: %s (a line should read: key = \"value\")", line, message)
		}
		return nil, errors.New(message)
	}
	reader := answersReader{answers: Answers{}}
	reader.parser.Reset(document)
	table := ""
	for reader.parser.NextExpression() {
		if expression := reader.parser.Expression(); expression.Kind == unstable.KeyValue {
			reader.keyValue(table, expression)
		} else {
			table, _ = reader.name("", expression)
		}
	}
	return reader.answers, errors.Join(reader.problems...)
}

// answersReader walks the syntax tree, because a decoder forgets which line a value came from.
type answersReader struct {
	parser   unstable.Parser
	answers  Answers
	problems []error
}

func (r *answersReader) name(prefix string, node *unstable.Node) (name string, line int) {
	for parts := node.Key(); parts.Next(); {
		prefix += "." + strings.ToLower(string(parts.Node().Data))
		line = r.parser.Shape(parts.Node().Raw).Start.Line
	}
	return strings.TrimPrefix(prefix, "."), line
}

func (r *answersReader) keyValue(table string, node *unstable.Node) {
	name, line := r.name(table, node)
	value := node.Value()
	if value.Kind == unstable.InlineTable {
		for members := value.Children(); members.Next(); {
			r.keyValue(name, members.Node())
		}
		return
	}
	if err := r.store(name, value, &line); err != nil {
		r.problems = append(r.problems, fmt.Errorf("line %d: %w", line, err))
	}
}

// store moves line on to the list item that it is reading.
func (r *answersReader) store(name string, value *unstable.Node, line *int) error {
	if name == "version" {
		if version, err := strconv.Atoi(string(value.Data)); err != nil || version < 1 || version > answersVersion {
			return fmt.Errorf("this release reads answers of version %d, not %q", answersVersion, value.Data)
		}
		return nil
	}
	k, err := keyNamed(name)
	if err != nil {
		return err
	}
	if _, twice := r.answers[name]; twice {
		return fmt.Errorf("%s is given twice", name)
	}
	items := []*unstable.Node{value}
	if k.list && value.Kind == unstable.Array {
		items = nil
		for children := value.Children(); children.Next(); {
			items = append(items, children.Node())
		}
	}
	r.answers[name] = []string{}
	for _, item := range items {
		if item.Kind != unstable.String && (item.Kind != unstable.Integer || name != keyMTU) {
			return fmt.Errorf("%s takes text in quotes: %s", name, k.about)
		}
		*line = r.parser.Shape(item.Raw).Start.Line
		accepted, err := k.accept(string(item.Data))
		if err != nil {
			return err
		}
		r.answers[name] = append(r.answers[name], accepted)
	}
	return nil
}
