"""Writes keys with Celery, RQ, Django and Flask. See record.sh."""

import os
import sys
from datetime import timedelta

import redis

URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}/0"

# Without a traceback, a failure stores no paths.
sys.tracebacklimit = 0


def succeed() -> str:
    return "sent"


def fail() -> None:
    raise ValueError("no such address")


def halt() -> None:
    os._exit(0)


def write_celery(prefix: str) -> None:
    from celery import Celery, chord
    from kombu import Queue

    app = Celery("shop", broker=URL, backend=URL)
    app.conf.broker_transport_options = {"global_keyprefix": prefix}
    app.conf.task_acks_late = True
    if not prefix:
        app.conf.task_queues = [Queue("celery"), Queue("feeds", routing_key="feed")]
    succeeding, failing, halting = (app.task(job) for job in (succeed, fail, halt))

    for queue in ("celery", "emails", "reports:daily"):
        succeeding.apply_async(queue=queue)
    succeeding.apply_async(queue="emails", priority=6)
    if not prefix:
        succeeding.apply_async(queue="feeds")
    half_served = [succeeding.s().set(queue="served"), succeeding.s()]
    chord(half_served)(succeeding.si())
    succeeding.apply_async(queue="served", countdown=3600)
    failing.apply_async(queue="served")
    halting.apply_async(queue="served")
    app.worker_main(["--quiet", "worker", "--pool=solo", "--queues=served"])


def write_rq() -> None:
    from rq import Queue, SimpleWorker

    connection = redis.from_url(URL)
    default = Queue(connection=connection)
    waiting = default.enqueue(succeed, job_id="waiting")
    default.enqueue(succeed, job_id="deferred", depends_on=waiting)
    default.enqueue_in(timedelta(hours=1), succeed, job_id="delayed")
    served = Queue("served", connection=connection)
    for job in (succeed, fail, halt):
        served.enqueue(job, job_id=job.__name__)
    SimpleWorker([served], name="first", connection=connection).work()


def write_django() -> None:
    import django
    from django.conf import settings

    backend = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": URL}
    caches = {"default": backend, "shop": backend | {"KEY_PREFIX": "shop"}}
    settings.configure(SECRET_KEY="fixture", CACHES=caches, ALLOWED_HOSTS=["*"])
    django.setup()

    from django.contrib.sessions.backends.cache import SessionStore
    from django.core.cache import caches
    from django.http import HttpResponse
    from django.test import RequestFactory
    from django.views.decorators.cache import cache_page

    caches["default"].set("product:1001", {"name": "Door lock"}, timeout=None)
    caches["default"].lock("lock:nightly").acquire()
    caches["shop"].lock("import-lock", timeout=60).acquire()
    view = cache_page(60, cache="shop")(lambda _: HttpResponse("Door lock"))
    view(RequestFactory().get("/shop/door-lock"))
    session = SessionStore()
    session["user"] = 1
    session.save()


def write_flask() -> None:
    import flask
    from flask_session import Session

    app = flask.Flask("shop")
    app.config.update(SESSION_TYPE="redis", SESSION_REDIS=redis.from_url(URL))
    Session(app)

    @app.route("/")
    def sign_in() -> str:
        flask.session["user"] = 1
        return ""

    app.test_client().get("/")


def write(fixture: str) -> None:
    {
        "celery": lambda: write_celery(""),
        "celery-prefixed": lambda: write_celery("shop:"),
        "rq": write_rq,
        "django": write_django,
        "flask": write_flask,
    }[fixture]()
