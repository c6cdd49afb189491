# Written by rdma-setup.
network:
  version: 2
  ethernets:
    {{.Link.Name}}:
      optional: true
{{if .Address.IsValid}}      addresses: [{{.Address}}]
{{end}}{{if .UsesDHCP}}      dhcp4: true
      dhcp4-overrides: {use-routes: false, use-dns: false}
{{end}}{{if .MTU}}      mtu: {{.MTU}}
{{end}}{{if .Mode}}      infiniband-mode: {{.Mode}}
{{end -}}
