"""The HTML report: one offline file, from a fold whose memory does not grow with the run."""

from .report import HtmlReport

__all__ = ["HtmlReport"]
