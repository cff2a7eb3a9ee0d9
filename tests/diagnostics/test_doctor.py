"""`doctor` and `run` where something is missing, taken away for one command."""

import errno
import os
import re
import socket
from pathlib import Path

import pytest

from seisin_linux.diagnostics.enforcement import older_abi
from seisin_linux.linux.features import detect
from tests.kernels.support import NO_BTF, Doctor, filtered, mounted, refuses_to_start
from tests.support import SHOP


def test_doctor_names_the_tracer_that_a_run_then_takes(any_shop):
    doctor = Doctor(any_shop)
    tracer = "ebpf" if any_shop.privileged else "seccomp"
    assert doctor.status == 0
    assert (doctor.report["abi"], doctor.report["tracer"]) == (detect().abi, tracer)
    assert f"tracer {tracer}" in any_shop.sh("frontend", "true").stderr


def test_a_newer_kernel_is_the_fix_only_where_a_tested_one_lifts_the_limit():
    found = older_abi(detect()._replace(abi=6, restart=False))
    fixes = {each.detail.split()[1]: each.fix for each in found}
    assert (fixes["datagram"], fixes["signal"]) == ("use a newer kernel", None)


def test_doctor_needs_no_policy_and_leaves_nothing_behind(make_repo):
    repo = make_repo(policy=None, files={})
    done = repo.cli("doctor")
    assert done.returncode == 0
    assert "confined by Landlock and the broker" in done.stdout
    assert os.listdir(repo.root) == []


def test_a_policy_that_was_named_must_exist(shop):
    done = shop.cli("doctor", "--policy", "gone.toml")
    assert (done.returncode, done.stdout) == (2, "")
    assert "gone.toml" in done.stderr


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("landlock_create_ruleset", errno.ENOSYS),
        ("landlock_create_ruleset", errno.EPERM),
        ("landlock_restrict_self", errno.EACCES),
    ],
)
def test_landlock_blocked_by_a_container_is_told_from_a_kernel_without_it(shop, call, code):
    container = filtered(shop, {call: code})
    doctor = Doctor(shop, *container)
    assert doctor.status == 2
    doctor.says("landlock", "fatal", "blocked by a seccomp filter", "seccomp profile")
    refuses_to_start(shop, *container)


def test_a_listener_held_by_another_sandbox_leaves_only_no_broker(shop):
    sandbox = filtered(shop, {}, listen=True)
    doctor = Doctor(shop, *sandbox)
    assert (doctor.status, doctor.report["broker"]) == (1, False)
    doctor.says("seccomp", "problem", "holds the one seccomp listener", "--no-broker")
    assert "--no-broker" in refuses_to_start(shop, *sandbox)
    alone = shop.call(*sandbox, shop.command, "run", "frontend", "--no-broker", "--", "true")
    assert alone.returncode == 0, alone.stderr


def test_without_pidfd_getfd_files_are_confined_and_a_role_with_hosts_is_refused(shop):
    docker = filtered(shop, {"pidfd_getfd": errno.EPERM})
    doctor = Doctor(shop, *docker)
    assert doctor.status == 1
    doctor.says("pidfd_getfd", "problem", "blocked", "--cap-add SYS_PTRACE")
    script = "echo x >src/web/cart.js; echo x >src/api/prices.js"
    done = shop.call(*docker, shop.command, "run", "frontend", "--", "sh", "-c", script)
    assert "it belongs to backend" in done.stderr
    assert shop.read("src/web/cart.js") == "x\n" != shop.read("src/api/prices.js")
    shop.write({"seisin.toml": SHOP + '[network]\nallow = ["shop.test"]\n'})
    assert "pidfd_getfd" in refuses_to_start(shop, *docker)


def test_a_filter_that_hides_the_callers_memory_is_not_blamed_on_yama(shop):
    container = filtered(shop, {"process_vm_readv": errno.EPERM})
    assert "process_vm_readv" in refuses_to_start(shop, *container)
    doctor = Doctor(shop, *container)
    assert doctor.status == 1
    doctor.says("yama", "problem", "process_vm_readv", "container")


def test_without_libbpf_root_is_told_what_to_install(make_repo):
    shop = make_repo(user="root")
    library = re.search(r"libbpf\.so\.1 .*=> (.*)", shop.call("ldconfig", "-p").stdout)[1]
    doctor = Doctor(shop, *mounted(("--bind", "/dev/null", library)))
    doctor.says("libbpf", "note", "libbpf.so.1", "apt install libbpf1")
    assert (doctor.status, doctor["btf"]["status"]) == (0, "ok")


def test_without_btf_or_headers_the_broker_traces(make_repo):
    shop = make_repo(user="root")
    # Programs that an earlier run compiled would load without headers.
    no_headers = {"BCC_KERNEL_SOURCE": str(shop.base / "none"), "SEISIN_BPF_CACHE": "off"}
    doctor = Doctor(shop, *mounted(NO_BTF), env=no_headers)
    doctor.says("btf", "note", "no BTF", "--tracer bcc")
    assert doctor["bcc"]["status"] == "note"
    assert (doctor.status, doctor.report["tracer"]) == (0, "seccomp")


def test_a_service_that_is_absent_is_told_from_one_that_died(make_repo):
    shop = make_repo(user="user")
    path = shop.base / "tracer.sock"
    setting = {"SEISIN_SERVICE": str(path)}
    Doctor(shop, env=setting).says("service", "note", "not running", "service install")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    path.chmod(0o666)
    doctor = Doctor(shop, env=setting)
    doctor.says("service", "note", "does not answer", "restart")
    assert doctor.report["tracer"] == "seccomp"


def test_a_folder_name_stays_text(make_repo):
    repo = make_repo(policy=None, files={"a\x1b[2J\udcff/": ""})
    folder = Path(repo.root, "a\x1b[2J\udcff")
    assert "\x1b" not in repo.cli("doctor", cwd=folder).stdout
    assert "\\xff" in Doctor(repo, cwd=folder)["repository"]["detail"]
