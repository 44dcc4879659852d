"""The applications, and their pinned versions."""

from dataclasses import dataclass

from benchmarks.applications.runtime_perl import Perl
from benchmarks.applications.runtime_php import Php
from benchmarks.applications.runtimes import Node, Python, Ruby, Runtime


@dataclass(frozen=True)
class Application:
    """`fillers/fill_NAME.*` makes its data, and `truths/NAME.toml` lists its derived columns."""

    name: str
    runtime: Runtime


_DRIVER = "psycopg[binary]==3.3.11"
_MEDIAWIKI = "1:1.39.17-1+deb12u2"
_REDMINE = "5.0.4-5+deb12u1"
_ZABBIX = "1:6.0.14+dfsg-1"

APPLICATIONS = {
    application.name: application
    for application in (
        Application("machina", Python("django-machina==1.3.1", "django==4.2.30", _DRIVER)),
        Application(
            "oscar", Python("django-oscar[sorl-thumbnail]==4.2.1", "django==4.2.30", _DRIVER)
        ),
        Application("redmine", Ruby(f"redmine={_REDMINE}", f"redmine-pgsql={_REDMINE}")),
        Application("spirit", Python("django-spirit==0.14.3", "django==5.2.20", _DRIVER)),
        Application("misago", Python("misago==0.39.6")),
        Application("mediawiki", Php(f"mediawiki={_MEDIAWIKI}", f"mediawiki-classes={_MEDIAWIKI}")),
        Application("zou", Python("zou==1.0.97", "fakeredis[lua]==2.42.1")),
        Application("vendure", Node("@vendure/core@3.5.7", "pg@8.16.3")),
        Application(
            "flaskbb",
            Python(
                *("flask==3.1.3", "sqlalchemy==2.0.46", "psycopg2-binary==2.9.13", "attrs"),
                *("babel", "celery", "click-log", "click-plugins", "email-validator"),
                *("flask-alembic==3.2.0", "flask-caching", "flask-debugtoolbar", "flask-limiter"),
                *("flask-login", "flask-mail", "flask-redis", "flask-sqlalchemy", "flask-whooshee"),
                *("flask-wtf", "mistune", "pillow", "pluggy", "pygments", "pyjwt", "pytz"),
                *("requests", "sqlalchemy-utils", "unidecode", "wtforms-sqlalchemy"),
                newer=(
                    *("flaskbb==2.2.0", "flaskbb-plugin-conversations==2.0.2"),
                    *("flask-allows2==1.1.0", "flask-babelplus==2.4.1", "flask-themes2==1.0.1"),
                ),
            ),
        ),
        Application("bluesky", Node("@atproto/bsky@0.0.215")),
        Application("paperclip", Node("@paperclipai/server@2026.722.0")),
        Application("eekboek", Perl("eekboek=2.04-1", "eekboek-db-postgresql=2.04-1")),
        Application("synapse", Python("matrix-synapse==1.163.2", "psycopg2-binary==2.9.13")),
        Application(
            "horde",
            Php(
                *("php-horde=5.2.23+debian0-6", "php-horde-core=2.31.18+debian0-2"),
                *("php-horde-ansel=3.0.10+debian1-3", "php-horde-content=2.0.6-7"),
                *("php-horde-whups=3.0.12-7", "php-horde-wicked=2.0.8-9", "php8.2-gd"),
                settings=(
                    *(f"extension = {name}" for name in ("gd", "gettext", "pdo", "pdo_pgsql")),
                    "disable_functions = time",  # the filler brings a clock of its own
                ),
            ),
        ),
        Application("evershop", Node("@evershop/evershop@2.2.1", "concat-stream@2.0.0")),
        Application(
            "davical",
            Php(
                *("davical=1.1.12-2+deb12u1", "libawl-php=0.64-1", "php8.2-cgi", "php8.2-opcache"),
                settings=(
                    *(f"extension = {name}" for name in ("gettext", "pdo", "pdo_pgsql")),
                    "extension = calendar",
                    "zend_extension = opcache",
                ),
            ),
        ),
        Application("prefect", Python("prefect==3.9.1")),
        # Some of its dependencies need GTK or NSS. The filler uses only these.
        Application(
            "stoq",
            Python(
                *("--no-deps", "stoq==4.7.0.post1", "stoqdrivers==2.1.0", "kiwi-gtk==3.0.4"),
                *("storm==0.25", "psycopg2-binary==2.9.13", "zope-interface==8.7", "lxml==6.2.1"),
                *("mako==1.4.3", "markupsafe==3.0.4", "python-dateutil==4.0.0", "six==1.17.0"),
                *("pyserial==3.5", "setuptools==79.0.1", "time-machine==3.6.0", "tzdata"),
                *("requests==2.34.2", "certifi", "charset-normalizer", "idna", "urllib3"),
            ),
        ),
        Application(
            "rattail",
            Python(
                *("rattail[db]==0.21.3", "wuttjamaican==0.33.3", "sqlalchemy==1.4.54"),
                *("psycopg2-binary==2.9.13", "time-machine==3.6.0"),
            ),
        ),
        Application("rucio", Python("rucio==38.6.4", "time-machine==3.6.0", _DRIVER)),
        Application(
            "rt",
            Perl(
                "request-tracker5=5.0.3+dfsg-3~deb12u7",
                "rt5-db-postgresql=5.0.3+dfsg-3~deb12u7",
                "rt5-standalone=5.0.3+dfsg-3~deb12u7",
            ),
        ),
        # The wheel holds the Go server. Its dependencies serve only the Python client.
        Application("fasttrackml", Python("--no-deps", "fasttrackml==0.6.0")),
        # The newest @atproto/identity needs Node.js 22.
        Application("ozone", Node("@atproto/ozone@0.1.176", "@atproto/identity@0.5.0")),
        Application("unleash", Node("unleash-server@6.4.1")),
        # From 0.12 on it needs PostGIS.
        Application("fittrackee", Python("fittrackee==0.11.2", "time-machine==3.6.0")),
        Application("sqlledger", Perl("sql-ledger=3.2.6-1")),
        Application(
            "bacula",
            Perl(
                *("bacula-director=9.6.7-7", "bacula-director-pgsql=9.6.7-7", "bacula-sd=9.6.7-7"),
                *("bacula-fd=9.6.7-7", "bacula-console=9.6.7-7", "bacula-common=9.6.7-7"),
                *("bacula-common-pgsql=9.6.7-7", "libfaketime=0.9.10-2.1"),
            ),
        ),
        Application("medusa", Node("@medusajs/medusa@2.11.3", "@medusajs/framework@2.11.3")),
        # Mojolicious links to the two libraries' files, and does not load without them.
        Application(
            "openqa", Perl("openqa=4.6.1674490999.b00c12673-2", "libjs-jquery", "libjs-bootstrap4")
        ),
        Application(
            "icinga",
            Perl(
                *(f"icinga2-{part}=2.13.6-2+deb12u2" for part in ("bin", "common", "ido-pgsql")),
                *("libio-socket-ssl-perl=2.081-2", "libfaketime=0.9.10-2.1"),
            ),
        ),
        Application(
            "tryton",
            Python(
                *("trytond==7.6.20", "trytond-sale==7.6.4", "trytond-purchase==7.6.4"),
                *("trytond-account==7.6.11", "trytond-account-invoice==7.6.3"),
                *("trytond-stock==7.6.8", "trytond-product==7.6.4", "trytond-party==7.6.3"),
                *("proteus==7.6.2", "psycopg2-binary==2.9.13", "phonenumbers==9.0.46"),
            ),
        ),
        Application(
            "webresto",
            Node(
                *("@webresto/core@2.1.0", "sails@1.5.18", "sails-hook-orm@4.0.3"),
                *("sails-hook-stateflow@1.1.4", "sails-postgresql@5.0.1", "pg@8.11.0"),
                *("muddy-water@1.2.4", "patch-package@8.0.0", "lodash@4.17.21", "async@3.2.6"),
                *("db-migrate@0.11.14", "db-migrate-pg@1.5.2"),
            ),
        ),
        Application(
            "zabbix",
            Php(
                *(f"zabbix-server-pgsql={_ZABBIX}+b1", f"zabbix-frontend-php={_ZABBIX}"),
                "php8.2-bcmath",
                settings=tuple(f"extension = {name}" for name in ("bcmath", "gettext", "sockets")),
            ),
        ),
        Application("hoteldruid", Php("hoteldruid=3.0.4-1", "php8.2-opcache")),
        Application(
            "storecraft",
            Node(
                *("@storecraft/core@1.4.2", "@storecraft/database-postgres@1.4.2"),
                *("@storecraft/database-sql-base@1.4.2", "kysely@0.28.21", "pg@8.23.1"),
            ),
        ),
        # The newest spool-sequelize drops Sequelize 4, and the newest router rejects its routes.
        Application(
            "spoolcart",
            Node(
                *("@fabrix/spool-cart@1.6.13", "@fabrix/fabrix@1.6.4"),
                *("@fabrix/spool-sequelize@1.6.6", "@fabrix/spool-router@1.6.0"),
                *("@fabrix/spool-express@1.6.3", "@fabrix/spool-analytics@1.5.0"),
                *("@fabrix/spool-events@1.6.0", "@fabrix/spool-generics@1.6.0"),
                *("@fabrix/spool-passport@1.6.0", "@fabrix/spool-permissions@1.5.1"),
                *("@fabrix/spool-notifications@1.5.0", "@fabrix/spool-cart-countries@1.6.0"),
                *("express@4.21.2", "passport-local@1.0.0", "pg@8.16.3"),
            ),
        ),
    )
}
