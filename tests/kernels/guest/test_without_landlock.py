from tests.kernels.support import Doctor, refuses_to_start

CAUSE_AND_FIX = {
    "no-landlock": ("switched off at boot", "`lsm=`"),
    "5.10": ("not built into this kernel", "CONFIG_SECURITY_LANDLOCK"),
}


def test_run_exits_2_with_the_fix_and_the_command_never_starts(any_shop, guest):
    for flags in ((), ("--no-broker",), ("--observe",)):
        said = refuses_to_start(any_shop, flags=flags)
        assert all(words in said for words in CAUSE_AND_FIX[guest.name])


def test_doctor_says_why_there_is_no_landlock(shop, guest):
    doctor = Doctor(shop)
    assert (doctor.status, doctor.report["abi"]) == (2, None)
    doctor.says("landlock", "fatal", *CAUSE_AND_FIX[guest.name])
    # These guests boot under lockdown too, which spares a boot.
    doctor.says("lockdown", "note", "confidentiality", "lockdown=integrity")
    assert doctor["ebpf"]["status"] == "note"
