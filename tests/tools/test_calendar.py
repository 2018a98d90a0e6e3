"""Events and mail drafts as files, from the model's call to Undo."""

from email import message_from_bytes, policy

from tests.support.chat import NO, YES, using


async def test_events_are_shown_written_listed_and_undone(server, person, folder, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    events = [
        {"title": "Dentist", "start": "2031-01-06T09:00", "remind_minutes": 30},
        {"title": "Call", "start": "2031-01-06T09:00", "time_zone": "Europe/London"},
    ]
    server.script(
        using("write_calendar_file", path="week.ics", events=events),
        using("read_calendar_file", path="week.ics", first="2031-01-06", last="2031-01-06"),
        "Done.",
    )
    await person.say("Plan my Monday.", YES)
    (change,) = person.approvals[0].actions[0].changes
    assert "+Event: Dentist\n+When: Mon 2031-01-06 09:00 to 10:00 Asia/Tokyo" in change.diff
    assert person.results[1].card.output == (
        "Mon 2031-01-06 09:00 to 10:00 Asia/Tokyo | Dentist\n"
        "Mon 2031-01-06 18:00 to 19:00 Asia/Tokyo | Call"
    )
    await person.say("/undo")
    assert not (folder / "week.ics").exists()


async def test_a_draft_needs_no_account(server, person, folder):
    (folder / "offer.pdf").write_bytes(b"%PDF\0\xff")
    (folder / ".env").write_text("KEY=1")
    mail = {"path": "offer.eml", "to": ["ann@example.org"], "subject": "Süß", "body": "See it."}
    server.script(using("write_mail_file", **mail, attachments=[".env"]), "Not then.")
    await person.say("Draft it.", NO)
    assert person.approvals[0].personal

    server.script(using("write_mail_file", **mail, attachments=["offer.pdf"]), "Done.")
    await person.say("Draft it.", YES)
    assert "+Attached: offer.pdf" in person.approvals[1].actions[0].changes[0].diff
    message = message_from_bytes((folder / "offer.eml").read_bytes(), policy=policy.default)
    (attached,) = message.iter_attachments()
    assert (message["Subject"], message["X-Unsent"]) == ("Süß", "1")
    assert (attached.get_content_type(), attached.get_content()) == (
        "application/pdf",
        b"%PDF\0\xff",
    )
