"""Django's and Celery's settings. Everything that an operator may change is an environment variable."""

from datetime import timedelta
from pathlib import Path

import django_stubs_ext
from django.http.request import split_domain_port

from koordweb import environment, language
from koordweb.accounts.provider import configured_provider
from koordweb.environment import whole_number

django_stubs_ext.monkeypatch()

DATA_DIR = environment.data_folder()
SECRET_KEY = environment.secret_key(DATA_DIR)
PRINT_LINK = environment.switch("KOORDWEB_PRINT_LINK", True)
_public = environment.public_url()
PUBLIC_URL = _public.geturl()

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.host_names()]
ALLOWED_HOSTS += [split_domain_port(_public.netloc)[0]] if PUBLIC_URL else []
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
URL_PREFIX = _public.path
FORCE_SCRIPT_NAME = URL_PREFIX or None
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{URL_PREFIX}/"
SESSION_COOKIE_NAME = "koordweb_session"
CSRF_COOKIE_NAME = "koordweb_csrf"
SECURE_HSTS_SECONDS = whole_number("KOORDWEB_HSTS_SECONDS", 24 * 3600) if SECURE_SSL_REDIRECT else 0
# Under a prefix the host is shared, and koordweb cannot promise HTTPS for other people's subdomains.
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = not URL_PREFIX
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"] if URL_PREFIX else []
PROXIES = whole_number("KOORDWEB_PROXIES", 0)

# URL-encoding can make a 2 MiB manifest six times as long, and a bulk edit posts a field for each node.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024**2
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
API_REQUESTS_PER_MINUTE = whole_number("KOORDWEB_API_REQUESTS_PER_MINUTE", 12_000, lowest=1)

DATABASES = {"default": environment.database(DATA_DIR) | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = environment.redis_url()
CELERY_BROKER_URL = REDIS_URL or "memory://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS = {} if REDIS_URL else {"polling_interval": 0.1}
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_DB_REUSE_MAX = 100

INSTALLED_APPS = [
    "koordweb.web",
    "koordweb.web.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "koordweb.jobs",
    "koordweb.accounts",
    "koordweb.inventory",
    "koordweb.analysis",
    "koordweb.edits",
    "koordweb.plans",
]
MIDDLEWARE = [
    "koordweb.api.throttling.before_long_work",
    "koordweb.monitoring.middleware.probes_and_metrics",
    "koordweb.api.middleware.json_errors",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "koordweb.web.language.in_language",
    "koordweb.web.submissions.ActOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "koordweb.web.controls.made_visible",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "koordweb.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "koordweb.web.middleware.restore_drafts",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "koordweb.accounts.throttling.remember_browsers",
    "axes.middleware.AxesMiddleware",
]
CSRF_FAILURE_VIEW = "koordweb.web.middleware.csrf_failure"
FORM_RENDERER = "koordweb.web.drafts.Renderer"
ROOT_URLCONF = "koordweb.urls"
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "koordweb.accounts.oidc.ProviderBackend",
]
# By name and address together, so that a stranger's guesses lock nobody else out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_USERNAME_CALLABLE = "koordweb.accounts.throttling.counted_name"
AXES_CLIENT_IP_CALLABLE = "koordweb.accounts.throttling.client_address"
AXES_CLIENT_STR_CALLABLE = "koordweb.accounts.throttling.describe_client"
AXES_LOCKOUT_CALLABLE = "koordweb.web.views.sign_in.locked_out"
AXES_SENSITIVE_PARAMETERS = ["csrfmiddlewaretoken"]
# That log would keep the path of a sign-in link.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

OIDC_PROVIDER = configured_provider()
OIDC_TIMEOUT = 10

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {name: ["'self'"] for name in ("default-src", "base-uri", "form-action", "frame-ancestors")}
}

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "koordweb.web.templatetags.figures",
                "koordweb.web.templatetags.sentences",
                "koordweb.web.templatetags.widgets",
                "django.templatetags.i18n",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = f"{URL_PREFIX}/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "koordweb.api.authentication.BearerAuthentication",
        "koordweb.api.authentication.BrowserAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["koordweb.api.parsers.StrictJSONParser"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "koordweb.api.pagination.Pages",
    "EXCEPTION_HANDLER": "koordweb.api.errors.handle",
    "DEFAULT_THROTTLE_CLASSES": ["koordweb.api.throttling.CallerThrottle"],
    "DEFAULT_METADATA_CLASS": "koordweb.api.metadata.WithoutActions",
    "DEFAULT_SCHEMA_CLASS": "koordweb.api.schema.operations.StructSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "koordweb",
    "DESCRIPTION": "What Koordinator computes, and why. `cpu` is in millicores and `memory` in bytes.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": [
        "koordweb.api.schema.operations.add_error_responses",
        "koordweb.api.schema.components.add_components",
    ],
}

TIME_ZONE = "UTC"
LANGUAGE_CODE = language.ENGLISH
LANGUAGES = list(language.NAMES.items())
LOCALE_PATHS = [language.CATALOGUES[name] for name in ("pages", "python")]
LANGUAGE_COOKIE_NAME, LANGUAGE_COOKIE_PATH = "koordweb_language", SESSION_COOKIE_PATH
LANGUAGE_COOKIE_AGE, LANGUAGE_COOKIE_SAMESITE = 365 * 24 * 3600, "Lax"
LANGUAGE_COOKIE_SECURE, LANGUAGE_COOKIE_HTTPONLY = SESSION_COOKIE_SECURE, True
LOGGING_CONFIG = "koordweb.logs.configure"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "koordweb.logs.WithoutCredentials"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "koordweb": {"level": "INFO"},
        # Its warnings are a line for every 4xx, which the caller has already been told of.
        "django.request": {"level": "ERROR"},
        # Its warnings are a line for every request that is not HTTP.
        "uvicorn": {"level": "ERROR"},
    },
}
