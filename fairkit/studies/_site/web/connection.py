"""A connection of the waitress server that keeps its pace under load."""

from waitress.channel import HTTPChannel


class Connection(HTTPChannel):
    """Leaves the sending to the thread that is answering a request.

    waitress's main loop otherwise spins on output that the thread has locked, and takes the GIL
    from it. With 200 busy connections that made pages ten times slower.
    """

    def writable(self) -> bool:
        """Whether the main loop has anything to do. It is woken when a request ends."""
        # At the high watermark the thread stops, and waits for the main loop to send.
        if self.requests and self.total_outbufs_len < self.adj.outbuf_high_watermark:
            return self.will_close or self.close_when_flushed
        return super().writable()
