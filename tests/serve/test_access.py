"""What the server refuses. Every request here goes to an app in this process."""

import re

import pytest

from greenlane.errors import InputError
from greenlane.serve.access import SECRETS, Access

LEAD, CHECKER = "the-lead-s-long-secret", "a-checker-s-long-secret"
BOTH = {SECRETS["lead"]: LEAD, SECRETS["checker"]: CHECKER}
URL = "https://lane.example.com"
FOR_CHECKERS = {"/api/turns", "/api/scan", "/check"}


@pytest.mark.parametrize(
    ("host", "url", "secrets", "problem"),
    [
        ("0.0.0.0", URL, {}, "two different secrets"),
        ("", URL, {}, "two different secrets"),
        ("127.0.0.1", URL, {}, "two different secrets"),
        ("127.0.0.1", None, {SECRETS["lead"]: LEAD}, "two different secrets"),
        ("::", URL, dict.fromkeys(BOTH, LEAD), "two different secrets"),
        ("::", URL, BOTH | {SECRETS["checker"]: "short"}, "at least 16"),
        ("0.0.0.0", None, BOTH, "address that people will type"),
        ("0.0.0.0", f"{URL}/lane", BOTH, "no path"),
    ],
)
def test_a_page_that_others_can_reach_needs_secrets_and_a_name(host, url, secrets, problem):
    with pytest.raises(InputError, match=problem):
        Access.of(host, url, secrets)


def test_the_command_says_what_is_wrong_before_it_listens(command, ledger, monkeypatch):
    for name in BOTH:
        monkeypatch.delenv(name, raising=False)
    assert SECRETS["lead"] in command("lane serve", ledger, "--url", URL).err
    assert "no folder" in command("lane serve", ledger, "--files", "missing").err
    assert "Choose another" in command("lane serve", ledger, "--port", 70_000).err
    assert "no lane" in command("lane serve missing.lane").err


def test_every_route_needs_its_secret(client_of):
    client = client_of(url=URL, secrets=BOTH)
    described = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, own in described.items() for method in own]
    routes += [("get", path) for path in ("/", "/check", "/record", "/sample", "/charts/x.svg")]
    routes.remove(("post", "/api/session"))
    assert len(routes) > 15
    for method, path in routes:
        nobody, wrong, checker, lead = (
            client.request(method, re.sub(r"\{\w+\}", "1", path), headers=headers).status_code
            for secret in (None, "guess", CHECKER, LEAD)
            for headers in [{"Authorization": f"Bearer {secret}"} if secret else {}]
        )
        assert (nobody, wrong, checker == 403) == (401, 401, path not in FOR_CHECKERS), path
        assert lead not in (401, 403, 500), path


def test_signing_in_sets_a_cookie_that_scripts_and_other_sites_cannot_use(client_of):
    client = client_of(url=URL, secrets=BOTH)
    assert client.post("/api/session", json={"secret": "guess"}).status_code == 401
    cookie = client.post("/api/session", json={"secret": CHECKER}).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict", "Secure"} <= set(cookie.split("; "))
    assert CHECKER not in cookie
    assert (client.get("/check").status_code, client.get("/").status_code) == (200, 403)


@pytest.mark.parametrize(
    ("url", "headers", "status"),
    [
        (None, {"Host": "localhost:8765", "Origin": "http://localhost:8765"}, 200),
        (None, {"Host": "[::1]:8765"}, 200),
        (None, {"Host": "other.example:8765"}, 403),
        (None, {"Host": "localhost.other.example"}, 403),
        (None, {"Origin": "http://other.example"}, 403),
        (None, {"Origin": "http://127.0.0.1:9000"}, 403),
        (None, {"Origin": "null"}, 403),
        (URL, {"Origin": URL}, 200),
        (URL, {"Host": "127.0.0.1:8765", "Origin": URL}, 200),  # A proxy that rewrites the host.
        (URL, {"Origin": "http://lane.example.com"}, 403),
        (URL, {"Host": "other.example"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(url, headers, status, client_of):
    client = client_of(url=url, secrets=url and BOTH)
    headers = headers | {"Authorization": f"Bearer {LEAD}"}
    answer = client.post("/api/turns", json={"checker": "Ann"}, headers=headers)
    assert answer.status_code == status
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("content", "status", "problem"),
    [
        (b"", 400, "monday.csv is empty"),
        (b"%PDF-1.7", 400, "monday.csv is not a table"),
        (b"invoice,score\n1,0.5\n", 400, "no column 'field'"),
        (b"invoice,field,score\n1,a,0.5\n2,a,high\n", 400, "line 3"),
        (b"invoice,field,score\n" + b"1,a,0.5\n" * 200_000, 413, "larger than 1 MB"),
    ],
    ids=["empty", "pdf", "column", "cell", "large"],
)
def test_a_bad_upload_is_explained_and_adds_nothing(content, status, problem, client_of):
    client = client_of()
    answer = client.post("/api/batches?name=monday.csv", content=iter([content]))
    assert (answer.status_code, client.office.version()) == (status, 1)
    assert problem in answer.json()["detail"]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../up.csv", "up.csv"),
        ("C:\\a\\*.csv", "_.csv"),
        ("..", "upload"),
        ("é\n.csv", "é_.csv"),
    ],
)
def test_the_name_of_an_upload_is_only_a_name(given, kept, client_of, invoices):
    answer = client_of().post(
        "/api/batches", params={"name": given}, content=invoices().write_csv()
    )
    assert answer.json()["receipt"]["waiting"][0]["source"] == kept


@pytest.mark.parametrize(
    "body", ['{"checker": " "}', '{"checker": "a\\u001b"}', '{"checker": "\\ud800"}', "{", "[]"]
)
def test_a_malformed_turn_is_explained(body, client_of):
    headers = {"Content-Type": "application/json"}
    answer = client_of().post("/api/turns", content=body, headers=headers)
    assert (answer.status_code, answer.json()["detail"][:4]) == (422, "body")


def test_no_checker_goes_by_the_leads_name(client_of):
    answer = client_of().post("/api/turns", json={"checker": " (lead) "})
    assert answer.status_code == 422
    assert "kept for the lead" in answer.json()["detail"]
