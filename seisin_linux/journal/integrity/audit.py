"""`log verify`: the chain, held against a kept or signed head, and signed anew."""

from typing import NamedTuple

from ...base.errors import Refusal
from .. import folder
from . import signing
from .verify import Break, ChainCheck, Progress, parse_head, verify


class Audit(NamedTuple):
    chain: ChainCheck
    against_head: bool
    signer: str | None  # of the head that was checked
    signed: str | None  # the new head with its signature; a broken chain is never signed


def audit(
    state_dir: str,
    *,
    former: str | None = None,
    head: str | None = None,
    signed_head: str | None = None,
    signers: str | None = None,
    key: str | None = None,
    progress: Progress | None = None,
) -> Audit:
    """`former` is a worktree's own state folder, whose rows were merged into this journal."""
    if head is not None and signed_head:
        raise Refusal("--head and --signed-head each name a head", "give one of them")
    if bool(signed_head) != bool(signers):
        fix = "give both: the signed head, and the file of keys that may sign"
        raise Refusal("--signed-head and --signers go together", fix)
    kept, signer = None if head is None else parse_head(head), None
    if signed_head and signers:
        kept, signer = signing.read_signed(signed_head, signers)
    chain = verify(state_dir, kept, progress)
    if former and folder.identity(former):
        if (own := verify(former)).broken:
            sentence = f"in this worktree's own journal, {own.broken.sentence}"
            chain = own._replace(broken=own.broken._replace(sentence=sentence))
        elif kept and chain.broken and not verify(former, kept).broken:
            chain = verify(state_dir, None, progress)
    if signed_head and kept and not signer:
        sentence = "the kept head was changed, or no allowed signer signed it"
        chain = chain._replace(broken=Break(kept.seq, "signature", sentence))
    signed = signing.sign(chain.head, key) if key and not chain.broken else None
    return Audit(chain=chain, against_head=kept is not None, signer=signer, signed=signed)
