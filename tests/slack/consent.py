"""OAuth: the page on which a workspace's admin allows the app, and the exchange of its code for a token."""

import base64
import uuid
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.slack.limits import ApiError
from tests.slack.workspace import CLIENT_ID, CLIENT_SECRET


class Consent:
    def __init__(self, slack):
        self._slack = slack
        self._codes = {}

    def allow(self, url, team):
        """Where the browser is sent next."""
        assert url.startswith(f"{self._slack.url}/oauth/v2/authorize?")
        asked = dict(parse_qsl(urlsplit(url).query))
        assert asked["client_id"] == CLIENT_ID
        assert set(asked["scope"].split(",")) == self._slack.scopes
        assert asked["redirect_uri"] in self._slack.manifest["oauth_config"]["redirect_urls"]
        code = uuid.uuid4().hex
        self._codes[code] = (team, asked["redirect_uri"])
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def exchange(self, authorization, arguments):
        if authorization != "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode():
            raise ApiError("bad_client_secret")
        team, redirect_uri = self._codes.pop(arguments["code"], (None, None))
        if team is None or redirect_uri != arguments["redirect_uri"]:
            raise ApiError("invalid_code")
        token = f"xoxb-{uuid.uuid4().hex}"
        self._slack.tokens[token] = team
        return {"access_token": token, "token_type": "bot", "team": {"id": team}}
