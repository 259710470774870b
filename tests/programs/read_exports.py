"""read_exports.py pandas|duckdb csv|jsonl: joins the exports in this folder, with no options."""

import sys


def with_pandas(extension: str) -> None:
    import pandas

    def read(name: str) -> pandas.DataFrame:
        path = f"{name}.{extension}"
        return pandas.read_csv(path) if extension == "csv" else pandas.read_json(path, lines=True)

    joined = read("calls").merge(read("commands"), on="command_id")
    for (call, command), count in joined.groupby(["name_x", "name_y"]).size().items():
        print(call, command, count)
    print(read("memory")["bytes"].sum(), "bytes")


def with_duckdb(extension: str) -> None:
    import duckdb

    join = f"""select a.name, b.name, count(*) from 'calls.{extension}' a
        join 'commands.{extension}' b using (command_id) group by all order by all"""
    for row in duckdb.sql(join).fetchall():
        print(*row)
    print(duckdb.sql(f"select sum(bytes) from 'memory.{extension}'").fetchall()[0][0], "bytes")


if __name__ == "__main__":
    {"pandas": with_pandas, "duckdb": with_duckdb}[sys.argv[1]](sys.argv[2])
