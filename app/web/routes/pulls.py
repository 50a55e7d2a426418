"""Fetching studies from a PACS. Accessions travel only in bodies."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from app.web.deps import AdminDep, SessionDep
from drapnet.pacs.fetching import accession_list, pulls

router = APIRouter(prefix="/admin/pacs/pulls", tags=["PACS"])


@router.post("", status_code=202)
def start_pull(
    admin: AdminDep,
    db: SessionDep,
    peer: Annotated[str, Query(description="The AE title of the PACS.")],
    csv: Annotated[
        bytes, Body(media_type="text/csv", description="Columns: `accession`, and maybe `label`.")
    ] = b"",
) -> pulls.PullProgress:
    """Fetch the axial chest series of the listed studies. An unfinished list goes on where it stopped."""
    pull = pulls.start(db, admin, peer, accession_list.parse(csv, "The list"))
    db.commit()
    return pulls.progress(db, pull.id)


@router.get("")
def list_pulls(admin: AdminDep, db: SessionDep) -> list[pulls.PullProgress]:
    return pulls.listing(db)


@router.get("/{pull_id}/missed")
def list_missed_studies(admin: AdminDep, pull_id: str, db: SessionDep) -> list[pulls.Missed]:
    """The studies that were not found, or gave no case."""
    return pulls.missed(db, pulls.progress(db, pull_id).id)


@router.post("/{pull_id}/stop", status_code=204)
def stop_pull(admin: AdminDep, pull_id: str, db: SessionDep) -> None:
    pulls.stop(db, admin, pull_id)
    db.commit()


@router.post("/{pull_id}/resume", status_code=204)
def resume_pull(admin: AdminDep, pull_id: str, db: SessionDep) -> None:
    pulls.resume(db, admin, pull_id)
    db.commit()


@router.delete("/{pull_id}", status_code=204)
def remove_pull(admin: AdminDep, pull_id: str, db: SessionDep) -> None:
    """Stop it and forget its accessions. Its cases stay."""
    pulls.remove(db, admin, pull_id)
    db.commit()
