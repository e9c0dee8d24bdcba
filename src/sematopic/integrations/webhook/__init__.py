"""Notifications through a webhook. Events hold labels, terms and numbers, and by default no document."""

from sematopic.integrations.webhook.outbox import expect_revision, notify_failure, send_pending_events

__all__ = ["expect_revision", "notify_failure", "send_pending_events"]
