"""Database servers, each on a socket in a private folder."""

import glob
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from tests.sql.engine import (
    COMMON,
    NAIVE,
    TABLE,
    WIDE,
    ZONE,
    ZONED,
    Engine,
    in_microseconds,
    in_years,
)

MYSQLD = os.environ.get("PLENTROPY_MYSQLD")
"""Set by `make test-engines`, which also installs Spark."""


@contextmanager
def _server_folder():
    """Servers refuse to run as root, and pytest's own folders admit no other user."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        yield folder, user


class Postgres(Engine):
    dialect = "postgres"
    caseless_text = "CITEXT"
    types = (
        *COMMON,
        *WIDE,
        (pl.Float32, "REAL"),
        (pl.Decimal, "NUMERIC"),
        (pl.Time, "TIME"),
        *((dtype, "TIMESTAMP") for dtype in NAIVE),
        *((dtype, "TIMESTAMPTZ") for dtype in ZONED),
    )

    @classmethod
    def storable(cls, values):
        return super().storable(in_microseconds(values))

    @classmethod
    @contextmanager
    def started(cls):
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        if not found:
            pytest.skip("PostgreSQL is not installed")
        import psycopg

        cls.error = psycopg.Error
        with _server_folder() as (folder, user):

            def run(program, *arguments):
                command = [Path(found[-1]).with_name(program), "-D", "data", *arguments]
                subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

            run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
            settings = f"-h '' -k '{folder}' -p 5432 -F -c jit=off -c TimeZone={ZONE}"
            run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
            try:
                address = {"host": folder, "port": 5432, "dbname": "postgres", "user": "test"}
                with psycopg.connect(**address, autocommit=True) as client:
                    client.execute("CREATE EXTENSION citext")
                    yield cls(client)
            finally:
                run("pg_ctl", "stop", "-m", "immediate")


class MariaDB(Engine):
    dialect, quote = "mariadb", "`"
    caseless_text = "TEXT COLLATE utf8mb4_general_ci"
    holds_nan = False
    types = (
        *COMMON,
        *WIDE,
        (pl.Float32, "FLOAT"),
        (pl.Time, "TIME(6)"),
        *((dtype, "DATETIME(6)") for dtype in NAIVE),
        *((dtype, "TIMESTAMP(6) NULL") for dtype in ZONED),
    )

    @classmethod
    def storable(cls, values):
        if values.dtype.is_float():
            values = values.filter(values.is_finite())
        if values.dtype in ZONED:
            values = in_years(values, 1971, 2037)
        return super().storable(in_microseconds(values))

    @staticmethod
    def programs():
        """The commands that make the data folder and that serve it."""
        server = shutil.which("mariadbd", path=f"{os.defpath}:/usr/sbin:/usr/local/sbin")
        if not (server and shutil.which("mariadb-install-db")):
            pytest.skip("MariaDB is not installed")
        setup = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        return ["mariadb-install-db", "--no-defaults", *setup], [server, "--no-defaults"]

    @classmethod
    @contextmanager
    def started(cls):
        import pymysql

        cls.error = pymysql.Error
        setup, serve = cls.programs()
        with _server_folder() as (folder, user):
            place = [
                f"--datadir={folder}/data",
                f"--tmpdir={folder}",
                *[f"--user={user}"] * bool(user),
            ]
            subprocess.run([*setup, *place], check=True, capture_output=True)
            path, log = Path(folder, "socket"), Path(folder, "log")
            settings = ["--skip-networking", f"--socket={path}", f"--pid-file={folder}/pid"]
            settings += [f"--log-error={log}", "--innodb-flush-log-at-trx-commit=0"]
            with subprocess.Popen([*serve, *place, *settings], stderr=subprocess.DEVNULL) as server:
                try:
                    while not path.exists():
                        assert server.poll() is None, log.read_text()
                        time.sleep(0.05)
                    with pymysql.connect(unix_socket=str(path), user="root") as client:
                        engine = cls(client)
                        engine.run("CREATE DATABASE test CHARACTER SET utf8mb4")
                        engine.run("SET time_zone = '-05:00', autocommit = 1")
                        client.select_db("test")
                        yield engine
                finally:
                    server.kill()

    def create(self, columns):
        self.run(f"CREATE TABLE {self.name(TABLE)} ({columns}) ENGINE = MyISAM")

    def insert(self, frame):
        local = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("Etc/GMT+5")
        super().insert(frame.with_columns(local))


class MySQL(MariaDB):
    dialect = "mysql"

    @staticmethod
    def programs():
        server = [MYSQLD, "--no-defaults"]
        return [*server, "--initialize-insecure"], [*server, "--mysqlx=OFF", "--skip-log-bin"]
