"""The two pages through which a workspace installs the app."""

import hmac
import logging
import secrets
from urllib.parse import urljoin

from aiohttp import web
from slack_sdk.oauth import AuthorizeUrlGenerator

from bots.slack.api import SlackError, Unavailable, call, web_client
from bots.slack.installs import Cipher, Installs
from bots.slack.manifest import REDIRECT_PATH, scopes
from bots.slack.settings import SlackSettings
from bots.slack.workspace import OrganisationWideToken, identify
from core import Assistant, Result, render

log = logging.getLogger(__name__)

STATE_SECONDS = 600
_COOKIE = "whilom-slack-state"
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


class OAuth:
    """Encrypts the state instead of storing it, so any process can finish an install, and a visit writes nothing."""

    def __init__(self, assistant: Assistant, settings: SlackSettings, installs: Installs) -> None:
        self._assistant = assistant
        self._settings = settings
        self._installs = installs
        self._cipher = Cipher(settings.whilom_slack_token_key, "state")
        self._redirect_uri = f"{settings.whilom_slack_public_url}{REDIRECT_PATH}"

    async def begin(self, request: web.Request) -> web.Response:
        nonce = secrets.token_urlsafe()
        consent = AuthorizeUrlGenerator(
            client_id=self._settings.slack_client_id,
            scopes=scopes(self._settings),
            redirect_uri=self._redirect_uri,
            authorization_url=urljoin(self._settings.slack_api_url, "../oauth/v2/authorize"),
        )
        location = consent.generate(state=self._cipher.encrypt(nonce))
        response = web.Response(status=302, headers=_HEADERS | {"Location": location})
        secure = self._redirect_uri.startswith("https:")
        response.set_cookie(_COOKIE, nonce, max_age=STATE_SECONDS, httponly=True, secure=secure, samesite="Lax")
        return response

    async def finish(self, request: web.Request) -> web.Response:
        status, outcome = await self._outcome(request)
        locale = request.headers.get("Accept-Language", "").partition(",")[0].partition(";")[0]
        text = render(Result(f"slack_install_{outcome}", locale=locale))
        response = web.Response(status=status, text=text, headers=_HEADERS)
        response.del_cookie(_COOKIE)
        return response

    async def _outcome(self, request: web.Request) -> tuple[int, str]:
        """Finish the install. Returns the HTTP status, and the last part of the page's catalogue key."""
        nonce = self._cipher.decrypt(request.query.get("state", ""), STATE_SECONDS)
        cookie = request.cookies.get(_COOKIE, "")
        if nonce is None or not cookie.isascii() or not hmac.compare_digest(nonce, cookie):
            return 400, "expired"
        if not request.query.get("code"):
            return 400, "cancelled"
        try:
            return await self._install(request.query["code"])
        except OrganisationWideToken:
            return 400, "organisation"
        except SlackError as error:
            advice = " If this persists, check SLACK_CLIENT_ID and SLACK_CLIENT_SECRET."
            hint = "" if isinstance(error, Unavailable) else advice
            log.warning("Slack did not complete an install (%s).%s", error, hint)
            return 502, "failed"

    async def _install(self, code: str) -> tuple[int, str]:
        settings = self._settings
        exchange = web_client(settings, None).oauth_v2_access(
            client_id=settings.slack_client_id,
            client_secret=settings.slack_client_secret.get_secret_value(),
            code=code,
            redirect_uri=self._redirect_uri,
        )
        granted = await call(exchange)
        if granted.get("expires_in"):
            log.error("Slack gave a token that expires. Whilom needs an app with token rotation off.")
            return 502, "failed"
        workspace, _ = await identify(web_client(settings, granted["access_token"]))
        if not self._assistant.serves(workspace.space):
            log.warning("An install to %s was refused, because it is not in WHILOM_ALLOWED_SPACES.", workspace.team)
            return 403, "not_allowed"
        await self._installs.add(workspace, granted["access_token"])
        log.info("Installed to the Slack workspace %s (%s).", workspace.name, workspace.team)
        return 200, "done"
