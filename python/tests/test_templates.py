"""Names and keys made from a call's arguments."""

import asyncio
from types import SimpleNamespace

import pytest
import tslock

client = tslock.connect("memory:")


def job(customer, order=None, *, region="eu"):
    return tslock.current_lock().name


@pytest.mark.parametrize(
    ("text", "arguments", "name"),
    [
        ("invoice:{customer}", [7], "invoice:7"),
        ("{region}:{customer:04}", [7], "eu:0007"),
        ("{customer.id}:{order[n]}", [SimpleNamespace(id="a"), {"n": 2}], "a:2"),
        ("{{jobs}}:{customer}", ["{region}"], "{jobs}:{region}"),
    ],
)
def test_a_template_is_filled_from_the_arguments_and_defaults(text, arguments, name):
    assert client.locked(tslock.Template(text))(job)(*arguments) == name


def test_a_template_serves_an_async_method_called_by_keyword():
    class Billing:
        tenant = "acme"

        @client.locked(tslock.Template("{self.tenant}:{invoice}"))
        async def bill(self, amount, invoice):
            return tslock.current_lock().name

    assert asyncio.run(Billing().bill(invoice=3, amount=9)) == "acme:3"


def test_a_plain_name_keeps_braces_that_name_no_parameter():
    assert client.locked("{jobs}:invoice")(job)(7) == "{jobs}:invoice"


@pytest.mark.parametrize("text", ["{customer}", "a:{order.id}", "{ region }", "{customer:04}{"])
def test_a_plain_string_that_names_a_parameter_is_refused(text):
    with pytest.raises(ValueError, match=r"(?s)name is a plain string.*tslock\.Template"):
        client.locked(text)(job)
    with pytest.raises(ValueError, match="once is a plain string"):
        client.locked("bill", once=text)(job)


@pytest.mark.parametrize("once", [tslock.Template("{invoice}"), lambda invoice: str(invoice)])
def test_each_invoice_has_a_key_of_its_own(tslock_store, once):
    billed = []
    bill = tslock_store.connect().locked("bill", once=once)(lambda invoice: billed.append(invoice))
    for invoice in [*range(500), 0, 499]:
        bill(invoice)
    assert billed == [*range(500)]


def test_a_function_that_gives_no_key_is_refused():
    with pytest.raises(TypeError, match="once must be a str, not NoneType"):
        client.locked("bill", once=lambda customer: None)(job)(7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{custmer}", "{custmer}, but the parameters are: customer, order, region"),
        ("{}", "parameters are"),
        ("{0}", "parameters are"),
        ("{customer", "not a valid template"),
    ],
)
def test_a_bad_template_fails_at_decoration(text, cause):
    with pytest.raises(ValueError, match=cause):
        client.locked(tslock.Template(text))(job)


@pytest.mark.parametrize("argument", [object(), [object()], "text".upper, [{"a", "b"}]])
def test_an_argument_that_prints_differently_in_each_process_is_refused(argument):
    with pytest.raises(TypeError, match="each process would take a different lock"):
        client.locked(tslock.Template("{customer}"))(job)(argument)
