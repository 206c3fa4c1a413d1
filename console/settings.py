"""Django settings, from environment variables. Importing this module creates nothing on disk."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.utils.functional import lazy

from console.dotenv import project_root
from console.redis_url import checked_redis_url
from console.secret_key import secret_key
from harnesses_app.lib.environment import comma_list, positive_number, switch, variable
from harnesses_app.lib.errors import UserError

TACKROOM_HOME = Path(variable("TACKROOM_HOME") or project_root() / ".tackroom").expanduser().resolve()
DEFAULT_ORGANISATION_ID = "org_00000000000000000000000000000001"

SECRET_KEY = variable("TACKROOM_SECRET_KEY") or lazy(secret_key, str)(TACKROOM_HOME)
SECRET_KEY_FALLBACKS = comma_list("TACKROOM_OLD_SECRET_KEYS")
DEBUG = False


def _database(url: str | None) -> dict[str, Any]:
    database: dict[str, Any] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": TACKROOM_HOME / "tackroom.sqlite3",
    }
    if url:
        import dj_database_url

        try:
            database = dict(dj_database_url.parse(url))
        except ValueError:
            database = {"ENGINE": ""}
    if database["ENGINE"].endswith("sqlite3"):
        # Writers queue for the lock when a transaction begins, and so never fail halfway through.
        pragmas = "PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=67108864"
        return database | {
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        }
    if not database["ENGINE"].endswith("postgresql"):
        raise UserError("TACKROOM_DATABASE_URL must look like postgres://user:password@host:5432/name.")
    options = {"connect_timeout": 10} | database.get("OPTIONS", {})
    return database | {"ENGINE": "harnesses_app.core.postgres", "OPTIONS": options}


DATABASES = {"default": _database(variable("TACKROOM_DATABASE_URL"))}
# The most that one process opens to PostgreSQL.
TACKROOM_DATABASE_CONNECTIONS = positive_number("TACKROOM_DATABASE_CONNECTIONS") or 20
if TACKROOM_DATABASE_CONNECTIONS < 4:
    raise UserError(f"TACKROOM_DATABASE_CONNECTIONS is {TACKROOM_DATABASE_CONNECTIONS}. Set it to 4 or more.")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.contenttypes",
    "django.contrib.auth",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    # Its modules are found by console.urls, so that commands need not import them.
    "console.apps.AdminConfig",
    "drf_spectacular_sidecar",
    "console.apps.ConsoleConfig",
    "console.accounts",
    "harnesses_app",
    "evals_app",
]

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

# Each app's function that lists what its rows use. They are imported on first use, which keeps commands quick.
TACKROOM_LINK_FINDERS = [
    "harnesses_app.definitions.links.find_links",
    "evals_app.stored_packs.links.find_links",
]
TACKROOM_REDIS_URL = checked_redis_url(variable("TACKROOM_REDIS_URL"))
# Where people reach the console, for links in webhooks.
TACKROOM_URL = (variable("TACKROOM_URL") or "").rstrip("/")
# Only `tackroom serve` turns this on, and only on a loopback address.
TACKROOM_SOLO = False

ROOT_URLCONF = "console.urls"
APPEND_SLASH = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *comma_list("TACKROOM_ALLOWED_HOSTS")]
MIDDLEWARE = [
    "console.middleware.release_connections",
    "console.accounts.audit.log_requests",
    "console.accounts.access.screen_requests",
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "console.accounts.access.identify",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "tackroom_session", "tackroom_csrf"
CSRF_FAILURE_VIEW = "console.urls.csrf_failure"
# An editor's form holds a whole prompt and its files. console.asgi limits every body to this.
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
if switch("TACKROOM_HTTPS", default=False):
    # A proxy in front ends TLS, and says so.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 86_400
    # HSTS for subdomains, and preloading, would bind hosts that are not ours. A proxy can add them.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

LOGIN_URL = "/login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "/login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]

# A wheel has templates/ and static/ inside this package. A checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
# Found without installing their apps, which every command would then have to import.
_LIBRARIES = {
    spec.name: Path(str(spec.origin)).parent
    for spec in map(find_spec, ("drf_spectacular", "django_htmx"))
    if spec
}
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates", _LIBRARIES["drf_spectacular"] / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.templatetags.static",
                "harnesses_app.pages.tags",
                "evals_app.pages.tags",
                "evals_app.pages.label_tags",
                "evals_app.pages.standing_tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.accounts.pages.navigation",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static", _LIBRARIES["django_htmx"] / "static"]
SERVESTATIC_USE_FINDERS = True

REST_FRAMEWORK = {
    # console.accounts.access has identified the caller by the time a view runs.
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["harnesses_app.api.parsers.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "harnesses_app.api.parsers.AnyAccept",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "console.openapi.Schema",
    "EXCEPTION_HANDLER": "harnesses_app.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Tackroom",
    "VERSION": "v1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "APPEND_COMPONENTS": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    "SECURITY": [{"token": []}],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "console.logs.Formatter"}},
    "filters": {
        "has_exception": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        # console.accounts.audit already logs each 5xx.
        "django.request": {"filters": ["has_exception"]},
        # The MCP client logs addresses that may hold a key, and its failures are reported with the trial.
        "mcp": {"level": "CRITICAL"},
        # Silent, until console.logs.log_as_service gives it a level.
        "tackroom": {"level": "CRITICAL"},
    },
}
