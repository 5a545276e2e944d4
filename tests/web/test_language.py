"""Pages follow the browser or the user's choice. What programs read is English unless they ask."""

import pytest
from django.test import Client

CHINESE_BROWSER = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


@pytest.mark.parametrize(
    ("accepted", "spoken"), [("zh-CN,en;q=0.8", "zh-hans"), ("en-GB,zh;q=0.5", "en"), ("de", "en")]
)
def test_a_page_is_in_the_browsers_language(db, accepted, spoken):
    page = Client().get("/sign-in/", headers={"Accept-Language": accepted})

    assert f'<html lang="{spoken}">' in page.text
    assert "Accept-Language" in page["Vary"]


def test_the_users_choice_outranks_the_browser_and_only_a_post_makes_it(db):
    browser = Client(headers=CHINESE_BROWSER)
    browser.get("/language/", {"language": "en"})
    assert browser.get("/sign-in/")["Content-Language"] == "zh-hans"
    assert 'lang="en">English</button>' in browser.get("/sign-in/").text

    chosen = browser.post("/language/", {"language": "en"}, headers={"Referer": "http://testserver/sign-in/?next=/a"})

    assert chosen["Location"] == "http://testserver/sign-in/?next=/a"
    assert browser.get("/sign-in/")["Content-Language"] == "en"


def test_the_api_and_csv_are_english_unless_asked(mirrored, signed_in):
    browser = signed_in("viewer")

    def is_chinese(url):
        response = browser.get(url, headers=CHINESE_BROWSER)
        assert response.status_code == 200
        return "没有节点能容纳它" in response.text

    assert is_chinese("/clusters/test/pending/?by=pod")
    for url in ("/api/v1/clusters/test/pending/?page=1", "/clusters/test/pending/?by=pod&csv=pending"):
        assert (is_chinese(url), is_chinese(f"{url}&lang=zh")) == (False, True)
