"""Put one question to an assistant, as an adapter would."""

from core import Assistant, Delivery, Done, Incoming, Result


async def answer_to(assistant: Assistant, message: Incoming) -> str | Result:
    answers = []

    async def deliver(delivery: Delivery) -> None:
        answers.extend([event.content async for event in delivery.events if isinstance(event, Done)])
        await delivery.record_part("")

    async with assistant.answering(message.outlet, deliver):
        await assistant.receive(message)
        await assistant.answered(message.outlet)
    return answers[-1]
