"""A server on the same DATA_DIR needs neither SWITCHYARD_URL nor SWITCHYARD_KEY."""

from tests.support.nodes import value
from tests.support.postgres import create_temporary_directory, query
from tests.support.service import ADMIN_KEY


def test_running_server_is_discovered_on_any_port(offline_cli, start_service):
    service = start_service(admin_key=None)
    offline_cli.configure(data_dir=service.settings["data_dir"])
    offline_cli.environment["HTTP_PROXY"] = offline_cli.environment["http_proxy"] = (
        f"{service.url}/not-a-proxy"
    )

    assert offline_cli("run", offline_cli.write_file("a.json", {"nodes": [value("a", 1)]})).json == 1

    service.kill()
    assert "No server is running" in offline_cli.run_expecting_error("workflows")
    service.start()
    assert len(list(service.settings["data_dir"].glob("*.address"))) == 1
    service.stop()
    assert not list(service.settings["data_dir"].glob("*.address"))


def test_local_admin_key_is_not_sent_to_other_urls(offline_cli, service, start_service):
    local = start_service(admin_key=None)
    offline_cli.configure(data_dir=local.settings["data_dir"], url=service.url, admin_key=ADMIN_KEY)

    assert offline_cli.run_expecting_error("queue") == "There is no key for the server. Set SWITCHYARD_KEY."

    for url in (local.url, f"http://localhost:{local.port}"):
        offline_cli.configure(url=url)
        offline_cli("queue")


def test_an_admin_key_from_the_environment_is_used(offline_cli, service):
    offline_cli.configure(data_dir=service.settings["data_dir"])
    assert "Set SWITCHYARD_KEY" in offline_cli.run_expecting_error("queue")

    offline_cli.configure(admin_key=ADMIN_KEY)
    offline_cli("queue")


def test_data_dir_is_optional_with_database_url_and_admin_key(start_service, tmp_path):
    (tmp_path / "file").touch()

    assert start_service(data_dir=tmp_path / "file" / "data").api.get("/queue").is_success


def test_migrate_prepares_a_database_without_a_server(offline_cli, postgres):
    url = postgres.create_database()
    offline_cli.configure(database_url=url)

    assert "up to date" in offline_cli("migrate").stdout

    assert query(url, "SELECT count(*) FROM switchyard_version")[0][0] == 1


def test_migrate_works_on_the_embedded_database(offline_cli):
    with create_temporary_directory() as directory:
        offline_cli.configure(data_dir=directory)

        assert "up to date" in offline_cli("migrate").stdout

        assert list(directory.rglob("PG_VERSION"))
        assert not list(directory.rglob("postmaster.pid"))
