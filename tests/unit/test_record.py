import msgspec

from trimtab.model.record import Record

HOUR = 3600


def test_back_offs_double_up_to_a_day_and_are_forgotten_after_a_quiet_week():
    record, now, hours = Record(), 0, []
    for pause in (0, 0, 0, 0, 0, 0, 0, 8 * 24 * HOUR):
        record = record.after_miss("web", "missed", now := now + pause)
        hours.append((record.back_offs["web"].until.timestamp() - now) / HOUR)
        now += hours[-1] * HOUR

    assert hours == [1, 2, 4, 8, 16, 24, 24, 1]


def test_the_record_always_fits_in_an_annotation_and_keeps_the_latest():
    record, name = Record(), "n" * 400
    for index in range(300):
        record = record.after_miss(f"{name}{index}", "é" * 5000, index)

    assert len(msgspec.json.encode(record)) < 256 * 1024
    assert f"{name}299" in record.active(300)
