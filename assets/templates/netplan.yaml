# Written by rdma-setup.
network:
  version: 2
  {{.Section}}:
    {{.Link.Name}}:
{{if not .Link.Stacked}}      optional: true
{{end}}{{if .Address.IsValid}}      addresses: [{{.Address}}]
{{end}}{{if .UsesDHCP}}      dhcp4: true
      dhcp4-overrides: {use-routes: false, use-dns: false}
{{end}}{{if .MTU}}      mtu: {{.MTU}}
{{end}}{{if .Table}}      routes: [{to: {{.Source.Masked}}, scope: link, from: {{.Source.Addr}}, table: {{.Table}}}]
      routing-policy: [{from: {{.Source.Addr}}, table: {{.Table}}, priority: {{.Table}}}]
{{end -}}
