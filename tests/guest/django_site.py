"""The `manage.py` of a site that has only Django's own tables of users."""

import os

from django.conf import settings
from django.core.management import execute_from_command_line

if __name__ == "__main__":
    settings.configure(
        DATABASES={
            "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
        },
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
    )
    execute_from_command_line()
