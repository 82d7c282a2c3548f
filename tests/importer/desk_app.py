"""A FastAPI application with auth, paging, a form, an upload and errors."""

from typing import Annotated, Literal

from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Response, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

TOKEN = "the-desk-token-0123"


class NewTicket(BaseModel):
    title: str
    priority: Literal["low", "high"] = "low"
    owner: str | None = None


class Change(BaseModel):
    id: int | None = None
    priority: Literal["low", "high"] = "low"
    owner: str | None = None


def signed_in(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
    if given.credentials != TOKEN:
        raise HTTPException(401, "wrong token")


def make_app():
    app = FastAPI(title="Desk API", dependencies=[Depends(signed_in)])
    tickets = {7: {"title": "The printer is on fire", "priority": "high", "owner": "ada"}}

    @app.get("/tickets/{id}")
    def get_ticket(id: int):
        """Read one support ticket by its number."""
        if id not in tickets:
            raise HTTPException(404, f"there is no ticket {id}")
        return tickets[id]

    @app.post("/tickets", status_code=201)
    def create_ticket(ticket: NewTicket, x_trace: Annotated[str | None, Header()] = None):
        tickets[number := max(tickets) + 1] = ticket.model_dump()
        return {"id": number, "trace": x_trace}

    @app.get("/tickets")
    def list_tickets(response: Response, page: int = 1, skip: Annotated[list[int] | None, Query()] = None):
        numbers = [number for number in tickets if number not in (skip or ())]
        if numbers[page:]:
            response.headers["Link"] = f'</tickets?page={page + 1}>; rel="next"'
        return numbers[page - 1 : page]

    @app.patch("/tickets/{id}")
    def change_ticket(id: int, change: Change, notify: bool = False):
        tickets[id] |= change.model_dump(exclude_unset=True)
        return tickets[id] | {"notified": notify}

    @app.post("/tickets/{id}/comments")
    def comment(
        id: int,
        text: Annotated[str, Form()],
        tags: Annotated[list[str], Form()],
        seat: Annotated[str, Cookie()],
    ):
        return [id, text, tags, seat]

    @app.post("/tickets/{id}/files")
    def attach(
        id: int, files: list[UploadFile], note: Annotated[str, Form()], cover: UploadFile | None = None
    ):
        return [note, *(f"{each.filename}:{each.size}" for each in [*files, cover] if each)]

    @app.put("/tickets/{id}/labels")
    def set_labels(id: int, labels: list[str]):
        return labels

    @app.post("/tickets/{id}/close")
    def close_ticket(id: int, change: Change | None = None):
        return change and change.owner

    @app.delete("/tickets/{id}", status_code=204)
    def delete_ticket(id: int):
        del tickets[id]

    return app
