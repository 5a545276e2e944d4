from tests.support.console import environment, koordweb


def test_tokens_are_made_listed_and_revoked(tmp_path):
    def token(arguments):
        return koordweb("token", *arguments.split(), env=environment(KOORDWEB_DATA_DIR=tmp_path))

    koordweb("setup", "--demo", "--data-dir", tmp_path)
    secret = token("create ci --role editor --cluster demo --days 30").stdout.strip()
    token("create ci --role viewer")

    assert "The clusters are: demo." in token("create ci --role viewer --cluster dmeo").stderr
    assert "Revoke one by its id: 1, 2." in token("revoke ci").stderr
    assert token("revoke 2").stdout == "Revoked token 2, ci.\n"
    listed = token("list").stdout
    _, (*row, created, expires, state) = map(str.split, listed.splitlines())
    assert (row, state) == (["1", "ci", "editor", "demo", "-"], "active")
    assert created < expires != "never"
    assert secret not in listed

    token("create team --role viewer --namespace shop --namespace shop-jobs")
    assert token("list").stdout.splitlines()[-1].split()[1:3] == ["team", "viewer:shop,shop-jobs"]
    assert "Only a viewer can be limited" in token("create team --role editor --namespace shop").stderr
    assert "--namespace is empty" in token("create team --role viewer --namespace=").stderr
