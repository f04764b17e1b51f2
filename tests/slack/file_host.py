"""The host of uploaded files."""

from aiohttp import web


class FileHost:
    def __init__(self, slack):
        self._slack = slack
        self.described, self.contents, self.redirects = {}, {}, {}
        self.requests = []
        """The id of each file that was asked for."""

    def add(self, name, content, *, moved_to=None, **more):
        """The file as a message describes it."""
        file_id = f"F{len(self.described):05}"
        url = f"{self._slack.url}/files/{file_id}"
        self.contents[file_id], self.redirects[file_id] = content, moved_to
        self.described[file_id] = {"id": file_id, "name": name, "size": len(content), "url_private": url} | more
        return self.described[file_id]

    async def download(self, request):
        file_id = request.match_info["file"]
        self.requests.append(file_id)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self._slack.tokens.get(token) or "files:read" not in self._slack.scopes:
            raise web.HTTPForbidden
        if self.redirects[file_id]:
            raise web.HTTPFound(self.redirects[file_id])
        return web.Response(body=self.contents[file_id])

    async def upload(self, request):
        self.contents[request.match_info["file"]] = await request.read()
        return web.Response(text="OK")
