"""Real engines behind one interface: `engine.load(name, columns)` and `engine.query(sql)`."""

import datetime
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile

import pytest

TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    str: "TEXT",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, name, columns, types=None):
        """A table of these lists, each typed by its first value, with the row number in "n"."""
        columns = {"n": list(range(len(next(iter(columns.values()))))), **columns}
        kinds = {
            key: next((TYPES[type(v)] for v in cells if v is not None), "TEXT")
            for key, cells in columns.items()
        }
        heading = ", ".join(f"{quote(key)} {kind}" for key, kind in (kinds | (types or {})).items())
        self.connection.execute(f"DROP TABLE IF EXISTS {quote(name)}")
        self.connection.execute(f"CREATE TABLE {quote(name)} ({heading})")
        rows = list(zip(*columns.values(), strict=True))
        if self.dialect == "postgresql":
            with self.connection.cursor().copy(f"COPY {quote(name)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        rows = [[str(v) if isinstance(v, datetime.date) else v for v in row] for row in rows]
        self.connection.executemany(
            f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(columns))})", rows
        )

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()


def quote(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(scope="session")
def postgresql():
    """A throw-away cluster that listens only on a socket in its own temporary folder."""
    psycopg = pytest.importorskip("psycopg")
    found = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None)
    if found is None or os.name != "posix":
        pytest.skip("PostgreSQL's server programs (pg_ctl, initdb) are not installed")
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [found, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        control("initdb", "-o", "--no-sync --auth=trust --username=tester --encoding=UTF8 --no-locale")
        control(
            "start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off -c jit=off"
        )
        try:
            with psycopg.connect(
                host=folder, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            control("stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def engine(request):
    if request.param == "postgresql":
        connection = request.getfixturevalue("postgresql")
        yield Engine("postgresql", connection)
        connection.execute("RESET ALL")
        return
    if request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    else:
        settings = {"threads": 1, "autoinstall_known_extensions": False}
        connection = pytest.importorskip("duckdb").connect(config=settings)
    yield Engine(request.param, connection)
    connection.close()
