package pkgmgr

import "strings"

// parseDpkgStatus reads dpkg's database. Packages of another architecture are named as apt names them, NAME:ARCH.
func parseDpkgStatus(status string) Packages {
	var stanzas []map[string]string
	native := ""
	for stanza := range strings.SplitSeq(status, "\n\n") {
		fields := parseStanza(stanza)
		if fields["Package"] == "dpkg" {
			native = fields["Architecture"]
		}
		stanzas = append(stanzas, fields)
	}
	packages := Packages{}
	for _, fields := range stanzas {
		name, state := fields["Package"], fields["Status"]
		if name == "" || strings.HasSuffix(state, " not-installed") {
			continue
		}
		if arch := fields["Architecture"]; native != "" && arch != native && arch != "all" {
			name += ":" + arch
		}
		entry := Package{
			Version:  fields["Version"],
			Leftover: strings.HasSuffix(state, " config-files"),
			Needs:    parseRelations(fields["Depends"] + "," + fields["Pre-Depends"]),
		}
		for _, provided := range parseRelations(fields["Provides"]) {
			entry.Provides = append(entry.Provides, provided...)
		}
		for word := range strings.FieldsSeq(fields["Conffiles"]) {
			if strings.HasPrefix(word, "/") {
				entry.Settings = append(entry.Settings, word)
			}
		}
		packages[name] = entry
	}
	return packages
}

func parseStanza(stanza string) map[string]string {
	fields, key := map[string]string{}, ""
	for line := range strings.SplitSeq(stanza, "\n") {
		if !strings.HasPrefix(line, " ") {
			var value string
			key, value, _ = strings.Cut(line, ":")
			fields[key] = strings.TrimSpace(value)
		} else if key != "Description" {
			fields[key] += line
		}
	}
	return fields
}

// parseRelations reads "a (>= 1), b:any | c" into names.
func parseRelations(field string) [][]string {
	var relations [][]string
	for relation := range strings.SplitSeq(field, ",") {
		var names []string
		for alternative := range strings.SplitSeq(relation, "|") {
			if words := strings.FieldsFunc(alternative, func(r rune) bool { return r == ' ' || r == '(' || r == ':' }); len(words) > 0 {
				names = append(names, words[0])
			}
		}
		if len(names) > 0 {
			relations = append(relations, names)
		}
	}
	return relations
}
