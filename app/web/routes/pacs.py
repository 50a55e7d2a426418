"""A case's DICOM results, and the admin's peers and traffic."""

from fastapi import APIRouter, Response

from app.web.deps import AdminDep, CaseDep, SenderDep, SessionDep, StaffDep, UserDep
from drapnet.pacs import calling, deliveries, objects, peers, series, traffic
from drapnet.store.site import site_of

ZIP = "application/zip"

router = APIRouter(tags=["PACS"])


@router.get("/cases/{case_id}/dicom", response_class=Response, responses={200: {"content": {ZIP: {}}}})
def download_results(user: UserDep, case: CaseDep, db: SessionDep) -> Response:
    """The newest result as a zip: a capture of each key slice, a Segmentation and a Structured Report."""
    saved_as = {"Content-Disposition": f'attachment; filename="drapnet-{case.id}.zip"'}
    return Response(objects.download_and_commit(db, user, case), media_type=ZIP, headers=saved_as)


@router.get("/cases/{case_id}/deliveries")
def list_deliveries(user: StaffDep, case: CaseDep, db: SessionDep) -> traffic.CaseTraffic:
    return traffic.of_case(db, user, case)


@router.post("/cases/{case_id}/deliveries", status_code=202)
def send_results(
    reader: SenderDep, case: CaseDep, db: SessionDep, order: deliveries.Order | None = None
) -> traffic.CaseTraffic:
    """Send the newest result to a peer. It is tried again for as long as the peer is away."""
    deliveries.request(db, reader, case, order or deliveries.Order())
    db.commit()
    return traffic.of_case(db, reader, case)


@router.get("/admin/peers")
def list_peers(admin: AdminDep, db: SessionDep) -> list[peers.NamedPeer]:
    return peers.listing(db)


@router.post("/admin/peers")
def save_peer(admin: AdminDep, entry: peers.PeerEntry, db: SessionDep) -> peers.NamedPeer:
    """Add a peer, or replace the one with this AE title."""
    peer = peers.save(db, entry, admin)
    db.commit()
    return peers.NamedPeer.model_validate(peer)


@router.delete("/admin/peers/{peer_id}", status_code=204)
def remove_peer(admin: AdminDep, peer_id: str, db: SessionDep) -> None:
    peers.remove(db, peers.with_id(db, peer_id), admin)
    db.commit()


@router.post("/admin/peers/{peer_id}/echo")
def echo_peer(admin: AdminDep, peer_id: str, db: SessionDep) -> calling.Echo:
    return calling.echo(peers.with_id(db, peer_id), site_of(db).settings)


@router.get("/admin/pacs")
def read_traffic(admin: AdminDep, db: SessionDep) -> traffic.Traffic:
    return traffic.of_site(db, admin)


@router.post("/admin/pacs/series/{series_id}/retry", status_code=204)
def read_series_again(admin: AdminDep, series_id: str, db: SessionDep) -> None:
    series.read_again(db, series_id)
    db.commit()


@router.delete("/admin/pacs/series/{series_id}", status_code=204)
def discard_series(admin: AdminDep, series_id: str, db: SessionDep) -> None:
    """Delete a received series that gave no case."""
    series.discard(db, series_id)
    db.commit()


@router.post("/admin/pacs/deliveries/{delivery_id}/retry", status_code=204)
def retry_delivery(admin: AdminDep, delivery_id: str, db: SessionDep) -> None:
    deliveries.try_again(db, admin, delivery_id)
    db.commit()


@router.delete("/admin/pacs/deliveries/{delivery_id}", status_code=204)
def withdraw_delivery(admin: AdminDep, delivery_id: str, db: SessionDep) -> None:
    deliveries.withdraw(db, admin, delivery_id)
    db.commit()
