"""Measure masking: how many ordinary messages it changes, and how many generated secrets it misses."""

import argparse
import base64
import gzip
import json
import random
import re
import runpy
import string
import time
import uuid
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from core.domain import secrets

ORDINARY_SENTENCES = Path(__file__).with_name("masking_ordinary.txt")
MAX_FALSE_RATE = 1 / 10_000

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "b": _ALPHANUMERIC + "+/",
    "u": _ALPHANUMERIC + "_-",
    "l": string.ascii_lowercase + string.digits,
    "L": string.ascii_letters,
    "U": string.ascii_uppercase + string.digits,
    "B": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "d": string.digits,
    "n": "123456789",
}
# `{a20}` stands for 20 random characters of alphabet `a`, `{uuid}` for a UUID and `{jwt}` for a JSON Web Token.
KEYS_WITH_A_FORM = {
    "OpenAI project": "sk-proj-{u74}T3BlbkFJ{u74}",
    "OpenAI legacy": "sk-{a20}T3BlbkFJ{a20}",
    "Anthropic": "sk-ant-api03-{u93}AA",
    "OpenRouter": "sk-or-v1-{h64}",
    "DeepSeek": "sk-{h32}",
    "Langfuse": "sk-lf-{uuid}",
    "Groq": "gsk_{a52}",
    "xAI": "xai-{a80}",
    "Perplexity": "pplx-{a48}",
    "Cerebras": "csk-{l48}",
    "NVIDIA": "nvapi-{u64}",
    "Fireworks": "fw_{a24}",
    "Hugging Face": "hf_{L34}",
    "Replicate": "r8_{a37}",
    "Tavily": "tvly-dev-{a32}",
    "LangSmith": "lsv2_pt_{h32}_{h10}",
    "Pinecone": "pcsk_{a6}_{a63}",
    "ElevenLabs": "sk_{h48}",
    "Google API": "AIzaSy{u33}",
    "Google OAuth token": "ya29.{u120}",
    "Google OAuth secret": "GOCSPX-{u28}",
    "AWS key id": "AKIA{B16}",
    "Azure client secret": "{a3}8Q~{u34}",
    "Azure storage": "AccountKey={b86}==",
    "DigitalOcean": "dop_v1_{h64}",
    "Heroku": "HRKU-AA{u58}",
    "Fly.io": "fo1_{u43}",
    "Netlify": "nfp_{a36}",
    "Supabase": "sbp_{h40}",
    "PlanetScale": "pscale_tkn_{u43}",
    "Databricks": "dapi{h32}",
    "Vault": "hvs.{u95}",
    "Doppler": "dp.pt.{a43}",
    "Pulumi": "pul-{h40}",
    "Terraform Cloud": "{a14}.atlasv1.{a67}",
    "Tailscale": "tskey-auth-{a12}CNTRL-{a32}",
    "GitHub classic": "ghp_{a36}",
    "GitHub app": "ghs_{a36}",
    "GitHub fine-grained": "github_pat_11{U7}0{a12}_{a59}",
    "GitLab": "glpat-{u20}",
    "Atlassian": "ATATT3xFfGF0{u171}={U8}",
    "npm": "npm_{a36}",
    "PyPI": "pypi-AgEIcHlwaS5vcmc{u150}",
    "RubyGems": "rubygems_{h48}",
    "Docker Hub": "dckr_pat_{u27}",
    "Slack bot": "xoxb-{n13}-{n13}-{a24}",
    "Slack user": "xoxp-{n12}-{n12}-{n13}-{h32}",
    "Slack app": "xapp-1-A{U10}-{n13}-{h64}",
    "Slack webhook": "https://hooks.slack.com/services/T{U10}/B{U10}/{a24}",
    "Discord bot": "MT{a24}.G{u5}.{u38}",
    "Discord webhook": "https://discord.com/api/webhooks/{n19}/{u68}",
    "Telegram bot": "{n10}:AA{u33}",
    "Stripe": "sk_live_51{a97}",
    "Stripe restricted": "rk_test_{a24}",
    "Stripe webhook": "whsec_{a32}",
    "Square": "sq0atp-{u22}",
    "Shopify": "shpat_{h32}",
    "SendGrid": "SG.{u22}.{u43}",
    "Brevo": "xkeysib-{h64}-{a16}",
    "Mailchimp": "{h32}-us{n2}",
    "Resend": "re_{a8}_{a24}",
    "Twilio": "SK{h32}",
    "Notion": "ntn_{d11}{a35}",
    "Linear": "lin_api_{a40}",
    "Figma": "figd_{u40}",
    "Airtable": "pat{a14}.{h64}",
    "HubSpot": "pat-na1-{uuid}",
    "Postman": "PMAK-{h24}-{h34}",
    "Sentry": "sntryu_{h64}",
    "Grafana": "glsa_{a32}_{h8}",
    "New Relic": "NRAK-{U27}",
    "age": "AGE-SECRET-KEY-1{U58}",
    "JSON Web Token": "{jwt}",
    "private key": "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE{b60}\n{b64}\n{b64}\n-----END RSA PRIVATE KEY-----",
    "database URL": "postgresql://app:{a16}@db.internal:5432/app",
}
KEYS_WITHOUT_A_FORM = {
    "AWS secret": "{b40}",
    "Azure OpenAI": "{h32}",
    "Mistral": "{a32}",
    "Cohere": "{a40}",
    "Together": "{h64}",
    "Cloudflare": "{u40}",
    "Vercel": "{a24}",
    "Algolia-like": "{l20}",
    "UUID": "{uuid}",
    "openssl rand": "{b43}=",
}
_ANY_SENTENCES = [
    "{}",
    "use {} for now",
    "here you go: {}",
    "I get a 401 with `{}`, any idea?",
    'client = Client("{}")',
    "try this one ({}).",
    "```\n{}\n```",
    "VALUE={}",
    "이거 {}로 해보세요",
    "oops I pasted {} in the wrong channel",
]
_KEY_SENTENCES = [
    "my api key is {}",
    "the access token for staging is {}.",
    "here's the key: {}",
    "export SERVICE_API_KEY={}",
    '{{"client_secret": "{}"}}',
    "curl -H 'Authorization: Bearer {}' localhost",
    "x-api-key: {}",
    "GET /v1/items?api_key={}&page=2",
    "deploy --token {} --prod",
    "new secret key\n{}",
    "use the token `{}` please",
    "API 키는 {}입니다",
    "토큰: {}",
]
_PASSWORD_SENTENCES = [
    "my password is {}",
    "The wifi password is {}.",
    "wifi pw: {}",
    "password for the NAS is {}, don't share it",
    "user: admin, pass: {}",
    "I changed my password to {} yesterday",
    "DB_PASSWORD={}",
    'password = "{}"',
    "Password: {}",
    "passphrase is '{}'",
    "비밀번호는 {}입니다",
    "와이파이 비번 {}",
    "패스워드: {}",
]
_PASSWORD_WORDS = ["hunter", "dragon", "monkey", "winter", "tiger", "coffee", "maple", "horse", "rocket", "banana"]
_TEXT_FIELDS = ("text", "content", "parts", "premise", "hypothesis", "memory")


@dataclass(frozen=True)
class Sample:
    group: str
    kind: str
    secret: str
    text: str

    def leaks_in(self, masked: str) -> bool:
        """Whether 12 consecutive characters of the secret's last 16 remain, or all of a shorter secret."""
        tail = re.sub(r"@db\..*|\n-----END.*", "", self.secret)[-16:]
        return any(tail[start : start + 12] in masked for start in range(max(1, len(tail) - 11)))


def generate_key(template: str, rng: random.Random) -> str:
    def fill(slot: re.Match[str]) -> str:
        if slot[1] == "uuid":
            return str(uuid.UUID(int=rng.getrandbits(128), version=4))
        if slot[1] == "jwt":
            parts = [b'{"alg":"HS256","typ":"JWT"}', b'{"sub":"%d"}' % rng.getrandbits(40), rng.randbytes(32)]
            return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        return "".join(rng.choices(_ALPHABETS[slot[1][0]], k=int(slot[1][1:])))

    return re.sub(r"\{(\w+)\}", fill, template)


def generate_samples(seed: int, repeats: int) -> Iterator[Sample]:
    rng = random.Random(seed)
    for _ in range(repeats):
        for group, templates, sentences in (
            ("keys with a vendor's form", KEYS_WITH_A_FORM, _ANY_SENTENCES),
            ("other keys, named as keys", KEYS_WITHOUT_A_FORM, _KEY_SENTENCES),
        ):
            for kind, template in templates.items():
                for sentence in sentences:
                    key = generate_key(template, rng)
                    yield Sample(group, kind, key, sentence.format(key))
        for sentence in _PASSWORD_SENTENCES:
            for kind, password in _generate_passwords(rng).items():
                yield Sample("passwords, named as passwords", kind, password, sentence.format(password))


def _generate_passwords(rng: random.Random) -> dict[str, str]:
    first, second, third = rng.sample(_PASSWORD_WORDS, 3)
    return {
        "word and digit": f"{first}{rng.randrange(10)}",
        "word, year and sign": f"{first.title()}{rng.randrange(1970, 2030)}{rng.choice('!#$@')}",
        "digits": str(rng.randrange(10**5, 10**8)),
        "joined words": first + second,
        "hyphenated words": f"{first}-{second}-{third}",
        "random": rng.choice(string.ascii_letters) + "".join(rng.choices(_ALPHANUMERIC + "!@#%^&*", k=15)),
    }


def read_messages(path: Path) -> Iterator[str]:
    """The messages of a chat file or folder: JSON, JSON Lines (plain, gzipped or zipped) or lines of text."""
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if child.is_dir() or child.suffix in (".json", ".jsonl", ".gz", ".zip", ".txt"):
                yield from read_messages(child)
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".json"):
                    yield from _texts_in(json.loads(archive.read(name)))
    else:
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode("utf-8-sig")
        lines = [line for line in text.split("\n") if line.strip()]
        if ".jsonl" in path.suffixes:
            yield from _texts_in(list(map(json.loads, lines)))
        else:
            yield from _texts_in(json.loads(text)) if ".json" in path.suffixes else lines


def _texts_in(value: object, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _texts_in(child, name)
    elif isinstance(value, list):
        for child in value:
            yield from _texts_in(child, field)
    elif isinstance(value, str) and field in _TEXT_FIELDS and value.strip():
        yield value


def report_false_positives(name: str, messages: list[str], mask: Callable[[str], str], *, show: bool) -> int:
    started = time.perf_counter()
    changed = [(text, masked) for text in messages if (masked := mask(text)) != text]
    microseconds = (time.perf_counter() - started) * 1e6 / len(messages)
    print(
        f"{name}: {len(changed)} of {len(messages):,} masked, {10_000 * len(changed) / len(messages):.2f} in 10,000; "
        f"{microseconds:.0f} µs a message"
    )
    for text, masked in changed if show else ():
        start = max(0, masked.find(secrets.MASK) - 60)
        print(f"  {text[start : start + 140]!r}\n    {masked[start : start + 140]!r}")
    return len(changed)


def report_missed(samples: list[Sample], mask: Callable[[str], str], *, show: bool) -> None:
    missed = [sample for sample in samples if sample.leaks_in(mask(sample.text))]
    for group, total in Counter(sample.group for sample in samples).items():
        in_group = [sample for sample in missed if sample.group == group]
        print(f"{group}: {len(in_group)} of {total:,} missed, {100 * len(in_group) / total:.2f}%")
        for kind, count in Counter(sample.kind for sample in in_group).items() if show else ():
            example = next(sample.text for sample in in_group if sample.kind == kind)
            print(f"  {kind}: {count}, such as {example[:100]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.masking", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="chat files, or folders of them")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=10, help="secrets of each kind in each sentence")
    parser.add_argument("--show", action="store_true", help="print each masked message, and each kind of missed secret")
    parser.add_argument("--rules", type=Path, metavar="FILE", help="measure the mask() of this Python file instead")
    parser.add_argument("--secret", type=re.compile, metavar="REGEX", help="the form of real secrets in the chats")
    options = parser.parse_args()
    try:
        mask = runpy.run_path(str(options.rules))["mask"] if options.rules else secrets.mask_secrets
        chats = list(dict.fromkeys(text for path in options.paths for text in read_messages(path)))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise SystemExit(f"Cannot read a file ({error}). Give JSON, JSON Lines, a zip of JSON, or text.") from None
    if options.paths and not chats:
        raise SystemExit(f"The files hold no messages. In JSON, these fields are read: {', '.join(_TEXT_FIELDS)}.")

    if options.secret:
        with_secret = [text for text in chats if options.secret.search(text)]
        chats = [text for text in chats if not options.secret.search(text)]
        missed = sum(bool(options.secret.search(mask(text))) for text in with_secret)
        print(f"chat messages with a secret: {missed} of {len(with_secret):,} missed")
    wrongly_masked = report_false_positives("ordinary chat messages", chats, mask, show=options.show) if chats else 0
    report_false_positives("hard ordinary sentences", list(read_messages(ORDINARY_SENTENCES)), mask, show=options.show)
    report_missed(list(generate_samples(options.seed, options.repeats)), mask, show=options.show)
    if wrongly_masked > MAX_FALSE_RATE * len(chats):
        raise SystemExit("Over 1 in 10,000 was masked. See them with --show, and name real secrets with --secret.")


if __name__ == "__main__":
    main()
