from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(AppConfig):
    name = "console"


class AdminConfig(SimpleAdminConfig):
    default_site = "console.admin_site.OperatorSite"
