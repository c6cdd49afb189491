#!/usr/bin/python
"""Runs "rdma-setup apply", or in check mode "rdma-setup plan", and gives Ansible its changes."""

# This must run under Python 3.6, which RHEL 8 has.

import json
import shlex
from pathlib import Path
from typing import Any, Dict, List

from ansible.module_utils.basic import AnsibleModule

FINE, REBOOT_NEEDED = 0, 3


def toml_lines(answers: Dict[str, Any], table: str = "") -> List[str]:
    """JSON's strings, numbers and lists are also TOML's. YAML has turned a bare yes or no into a boolean."""
    lines = []
    for key, value in answers.items():
        if value is None:
            continue  # a variable with no value leaves the answer out
        if isinstance(value, dict):
            lines += toml_lines(value, f"{table}{key}.")
            continue
        if isinstance(value, bool):
            value = "yes" if value else "no"
        lines.append(f"{table}{key} = {json.dumps(value, ensure_ascii=False)}")
    return lines


def spell(action: Dict[str, Any]) -> str:
    commands = [action["command"], *action.get("then", [])] if "command" in action else []
    shown = ["$ " + " ".join(map(shlex.quote, command)) for command in commands]
    return "\n".join([f"{action['step']}: {action['summary']}", *shown, action.get("diff", action.get("path", ""))]).strip()


def run(module: AnsibleModule, *command: str) -> Dict[str, Any]:
    answers = Path(module.tmpdir, "answers.toml")
    answers.write_text("\n".join(["version = 1", *toml_lines(module.params["answers"])]), encoding="utf-8")
    arguments = [module.params["path"], *command, "--json", "--answers", str(answers)]
    for flag in ("accept", "skip"):
        arguments += [f"--{flag}={name}" for name in module.params[flag]]
    status, output, progress = module.run_command(arguments)
    result: Dict[str, Any] = json.loads(output) if output.strip() else {}
    if status not in (FINE, REBOOT_NEEDED):
        failure = result.get("failure", {})
        waits = [wait["reason"] for wait in result.get("pending", [])]
        reasons = [failure[part] for part in ("observed", "why", "fix")] if failure else waits
        reason = " ".join(reasons) or progress.strip()[-2000:] or f"rdma-setup ended with status {status}"
        module.fail_json(msg=reason, code=failure.get("code"), rc=status, changed=bool(result.get("changed")))
    return result


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "str", "default": "rdma-setup"},
            "answers": {"type": "dict", "default": {}},
            "accept": {"type": "list", "elements": "str", "default": []},
            "skip": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    # Only a plan has the files' differences.
    planned = run(module, "plan")["actions"] if module.check_mode or module._diff else []
    result = {"actions": planned} if module.check_mode else run(module, "apply", "--yes")
    for warning in result.get("warnings", []) + result.get("pending", []):
        module.warn(f"{warning['step']}: {warning['reason']}")
    differences = {action["summary"]: action for action in planned}
    module.exit_json(
        changed=bool(result["actions"]),
        actions=[action["summary"] for action in result["actions"]],
        rows=result.get("rows", []),
        reboot_needed=result.get("reboot_needed", False),
        diff={"prepared": "\n\n".join(spell(differences.get(action["summary"], action)) for action in result["actions"])},
    )


if __name__ == "__main__":
    main()
