"""Drive two local servers through a change of target, and print asked against measured for every tick."""

import anyio

from resource_consumer import ResourceConsumer

UNITS = {"cpu": (1, "m"), "memory": (2**20, "Mi")}


async def show(events):
    async for event in events:
        if event.kind == "load_judged" and event.measured is not None:
            size, unit = UNITS.get(event.resource, (1, ""))
            asked, measured = (f"{amount / size:.1f}{unit}" for amount in (event.asked, event.measured))
            print(f"tick {event.tick:<2} {event.resource:<10} asked {asked:>8} measured {measured:>8} {event.outcome}")


async def main():
    consumer = ResourceConsumer(replicas=2, period="1s", cpu="250m", memory="200Mi", metrics={"QPS": 30})
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(show, consumer.events())
        async with consumer:
            await anyio.sleep(3.5)
            consumer.consume_cpu("700m")
            consumer.consume_memory("400Mi")
            consumer.consume_custom_metric("QPS", 90)
            await consumer.wait_for_delivery(within="10s")
            await anyio.sleep(2)


anyio.run(main, backend_options={"use_uvloop": True})
