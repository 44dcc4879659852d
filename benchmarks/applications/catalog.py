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
        # Some of its dependencies need C libraries to build. The filler uses only these.
        Application(
            "feriennet",
            Python(
                *("--no-deps", "onegov-feriennet==1.6.16", "onegov-activity==1.19.2"),
                *("onegov-chat==0.4.0", "onegov-core==0.85.1", "onegov-directory==0.4.8"),
                *("onegov-event==1.2.0", "onegov-file==0.13.5", "onegov-form==0.46.6"),
                *("onegov-foundation==0.4.1", "onegov-gis==0.9.2", "onegov-newsletter==0.3.1"),
                *("onegov-org==1.6.1", "onegov-page==0.2.1", "onegov-pay==0.3.5"),
                *("onegov-people==0.11.1", "onegov-recipient==0.0.1", "onegov-reservation==0.7.0"),
                *("onegov-search==1.7.0", "onegov-server==0.9.0", "onegov-shared==0.3.3"),
                *("onegov-ticket==0.11.0", "onegov-user==0.22.5", "ais-py==0.2.2"),
                *("anyascii==0.3.2", "arrow==1.2.3", "attrs==23.1.0", "babel==2.12.1"),
                *("bcrypt==4.0.1", "bleach==3.3.1", "blinker==1.6.2", "cached-property==1.5.2"),
                *("certifi==2023.5.7", "chameleon==3.9.1", "charset-normalizer==3.1.0"),
                *("click==8.1.3", "colour==0.1.5", "cssselect==1.2.0", "decorator==5.1.1"),
                *("dectate==0.14", "dill==0.3.6", "dogpile-cache==1.2.1", "editdistance==0.6.2"),
                *("elasticsearch==6.8.2", "elasticsearch-dsl==6.4.0", "filedepot==0.8.0"),
                *("fs==2.4.16", "furl==2.1.3", "hiredis==2.2.3", "html2text==2020.1.16"),
                *("humanize==4.6.0", "icalendar==5.0.7", "idna==3.4", "importscan==0.2"),
                *("infinity==1.5", "intervals==0.9.2", "isodate==0.6.1", "itsdangerous==2.1.2"),
                *("langdetect==1.0.9", "lazy-object-proxy==1.9.0", "libres==0.6.1", "lxml==4.9.2"),
                *("mailthon==0.1.1", "mistletoe==1.0.1", "more-content-security==0.2.0"),
                *("more-itertools==9.1.0", "more-transaction==0.9", "more-webassets==0.5.1"),
                *("morepath==0.19", "ordered-set==4.1.0", "orderedmultidict==1.0.1"),
                *("packaging==23.1", "passlib==1.7.4", "phonenumbers==8.13.13", "pillow==9.5.0"),
                *("polib==1.2.0", "psycopg2-binary==2.9.13", "purl==1.6", "pyparsing==2.4.7"),
                *("pypdf2==3.0.1", "pyquery==2.0.0", "python-dateutil==2.8.2"),
                *("python-magic==0.4.27", "python-stdnum==1.18", "pytz==2023.3", "pyyaml==6.0"),
                *("redis==4.5.5", "reg==0.12", "repoze-lru==0.7", "requests==2.31.0"),
                *("rjsmin==1.2.1", "sedate==1.0.3.post1", "sentry-sdk==0.10.2"),
                *("setuptools==79.0.1", "six==1.16.0", "sortedcontainers==2.4.0"),
                *("sqlalchemy==1.3.24", "sqlalchemy-utils==0.34.2", "sqlparse==0.4.4"),
                *("stevedore==5.1.0", "stripe==2.76.0", "time-machine==3.6.0", "toposort==1.10"),
                *("transaction==3.1.0", "translationstring==1.4", "ua-parser==0.16.1", "ulid==1.1"),
                *("unidecode==1.3.6", "urllib3==2.0.2", "validate-email==1.3"),
                *("validators==0.20.0", "vobject==0.9.6.1", "webassets==2.0"),
                *("webencodings==0.5.1", "webob==1.8.7", "wtforms==2.2.1"),
                *("wtforms-components==0.10.4", "xlrd==2.0.1", "xlsxwriter==3.1.2"),
                *("yubico-client==1.13.0", "zope-interface==6.0", "zope-sqlalchemy==1.1"),
            ),
        ),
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
