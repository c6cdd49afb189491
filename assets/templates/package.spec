%global debug_package %{nil}
%global __os_install_post %{nil}
%global __arch_install_post %{nil}
%global _build_id_links none

Name: rdma-setup-{{.Name}}
Version: 0.{{.ID}}
Release: 1
Summary: {{.Name}}, built from source by rdma-setup
License: as its source states
Source0: source.tar.gz
# Its libraries must not pass for the distribution's.
AutoReqProv: no
{{with .Runtime}}Requires: {{.}}
{{end}}
%description
It lives under {{.Prefix}}, beside the distribution's own.

%prep
%setup -q -n source

%build
{{.Build}}

%install
{{.Install}}

%files
{{.Prefix}}
