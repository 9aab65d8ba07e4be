/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "simulation.h"

#include <algorithm>
#include <cstring>

namespace sim {

namespace {

/* Prime, so that no likely slip in an offset lands on equal bytes. */
constexpr size_t pattern_period = 262139;
constexpr size_t max_write      = 256 * kib;
constexpr size_t prefix_length  = 16;

/* What a progress call takes; a host that always has work still lets time
 * pass. */
constexpr uint64_t progress_time = usec;

/* A stream's bytes from an offset, at least max_write of them. */
char *pattern(uint64_t sender, uint64_t receiver, uint64_t offset)
{
    static std::vector<char> bytes = [] {
        std::vector<char> made(pattern_period + max_write);
        std::mt19937 random;

        for (size_t i = 0; i < made.size(); ++i) {
            made[i] = (i < pattern_period) ? static_cast<char>(random())
                                           : made[i - pattern_period];
        }
        return made;
    }();

    return &bytes[((sender * 7919) + (receiver * 31) + offset) %
                  pattern_period];
}

struct loan {
    torus_lender_t super;
    peer *borrower;
    std::vector<char> bytes;
};

void release_loan(torus_lender_t *lender)
{
    auto *done = reinterpret_cast<loan *>(lender);

    if (!done->bytes.empty()) {
        explicit_bzero(done->bytes.data(), done->bytes.size());
    }

    --done->borrower->borrowed;
    delete done;
}

bool lend(peer &p, char *bytes, size_t length)
{
    auto *made = new loan{{release_loan}, &p, {}};
    char *data = bytes + prefix_length;

    length -= prefix_length;
    if (p.mode == write_mode::lend) {
        made->bytes.assign(data, data + length);
        data = made->bytes.data();
    }

    ++p.borrowed;
    if (!torus_outbox_lend(&p.conn.tx.outbox, bytes, prefix_length, data,
                           length, &made->super)) {
        release_loan(&made->super);
        return false;
    }

    return true;
}

peer &peer_of(torus_conn_t *conn)
{
    return *reinterpret_cast<peer *>(conn);
}

} // namespace

const torus_nic_ops_t host::nic_ops = {
        nullptr,
        [](torus_nic_t *nic, unsigned node, torus_nic_path_t *paths) {
            return of(nic).m_nic->ops->paths(of(nic).m_nic, node, paths);
        },
        nullptr,
        [](torus_nic_t *nic, const torus_nic_burst_t *burst, uint64_t now) {
            host &self  = of(nic);
            int verdict = self.send_hook ? self.send_hook(*burst) : 0;

            return (verdict == 0)
                           ? self.m_nic->ops->send(self.m_nic, burst, now)
                           : std::min(verdict, 0);
        },
        [](torus_nic_t *nic, torus_nic_event_t *events, unsigned max,
           uint64_t now) {
            return of(nic).m_nic->ops->poll(of(nic).m_nic, events, max, now);
        },
        nullptr,
        nullptr};

const torus_proto_callbacks_t host::callbacks = {
        [](torus_proto_t *proto, uint64_t token, const torus_nic_addr_t *addr) {
            peer *found = of(proto->nic).find(token, addr);

            return (found != nullptr) ? &found->conn : nullptr;
        },
        [](torus_conn_t *conn, void *data, size_t length) {
            peer_of(conn).owner->deliver(peer_of(conn), data, length);
        },
        [](torus_conn_t *conn) { peer_of(conn).owner->end(peer_of(conn)); }};

host &host::of(torus_nic_t *nic)
{
    return *reinterpret_cast<hooked_nic *>(nic)->owner;
}

host::host(world &w, unsigned node, uint64_t host_token)
    : proto(), token(host_token), addr(), m_world(w), m_hooked()
{
    w.require(torus_emu_nic_open(w.emu, node, &m_nic) == 0, "a NIC opens");
    m_hooked = {{&nic_ops, m_nic->attr}, this};
    addr     = m_nic->attr.addr;
    torus_proto_init(&proto, &m_hooked.super, &callbacks, token, w.timeout);
}

host::~host()
{
    kill();
}

void host::kill()
{
    if (!is_alive()) {
        return;
    }

    for (auto &entry : peers) {
        torus_conn_cleanup(&entry.second.conn);
        m_world.note(entry.second.borrowed == 0, "cleanup returns all loans");
    }

    m_world.note(proto.inbox_blocks == 0, "stored blocks are accounted for");
    torus_proto_cleanup(&proto);
    m_nic->ops->close(m_nic);
    m_nic = nullptr;
}

peer *host::find(uint64_t peer_token, const torus_nic_addr_t *peer_addr)
{
    auto found = peers.find(peer_token);

    if (found != peers.end()) {
        return &found->second;
    }

    if (peer_addr == nullptr) {
        return nullptr;
    }

    peer &made = peers[peer_token];
    made.owner = this;
    if (!torus_conn_init(&made.conn, &proto, peer_token, *peer_addr)) {
        peers.erase(peer_token);
        return nullptr;
    }

    return &made;
}

peer &host::to(const host &other)
{
    return *find(other.token, &other.addr);
}

void host::deliver(peer &p, const void *data, size_t length)
{
    m_world.note(p.is_open(), "nothing is delivered after the end");
    m_world.note((length > 0) && (length <= max_write) &&
                         (memcmp(data, pattern(p.conn.token, token, p.received),
                                 length) == 0),
                 "bytes come once, in order and unchanged");
    if (p.received > 0) {
        p.longest_stall = std::max(p.longest_stall,
                                   m_world.now - p.last_delivery);
    }

    p.last_delivery = m_world.now;
    p.received += length;
    m_world.delivered += length;
    if (deliver_hook) {
        deliver_hook(p);
    }
}

void host::end(peer &p)
{
    m_world.note(p.ended_at == 0, "a connection ends once");
    m_world.note(p.borrowed == 0, "nothing stays borrowed after the end");
    p.ended_at = m_world.now;
}

void host::send(const host &other, uint64_t length, write_mode mode)
{
    peer &p = to(other);

    if (p.wanted == p.conn.tx.outbox.end) {
        m_backlog.push_back(&p);
    }

    p.mode = mode;
    p.wanted += length;
    m_world.sent += length;
    if (!proto.progressing && (m_world.now >= m_awake_from)) {
        write_backlog();
    }

    wake();
}

bool host::write(peer &p)
{
    torus_outbox_t *outbox = &p.conn.tx.outbox;
    char *bytes            = pattern(token, p.conn.token, outbox->end);
    size_t length          = std::min(p.wanted - outbox->end, max_write);
    void *room;

    if ((p.mode != write_mode::copy) && (length > prefix_length)) {
        return lend(p, bytes, length);
    }

    length = std::min<size_t>(length,
                              1 + m_world.below(TORUS_OUTBOX_MAX_RESERVE));
    room   = torus_outbox_reserve(outbox, length);
    if (room != nullptr) {
        memcpy(room, bytes, length);
        torus_outbox_commit(outbox, length);
    }

    return room != nullptr;
}

void host::write_backlog()
{
    auto is_done = [this](peer *p) {
        while (p->is_open() && (p->conn.tx.outbox.end < p->wanted)) {
            if (!write(*p)) {
                /* Short of memory, nothing else need wake us */
                schedule(m_world.now + msec);
                return false;
            }

            if (torus_conn_written(&p->conn)) {
                torus_conn_push(&p->conn, m_world.now);
            }
        }
        return true;
    };

    m_backlog.erase(std::remove_if(m_backlog.begin(), m_backlog.end(), is_done),
                    m_backlog.end());
}

void host::pause(bool paused)
{
    proto.paused = paused && !proto.leaving;
    wake();
}

void host::stop_for(uint64_t duration)
{
    m_awake_from = m_world.now + duration;
    m_due        = TORUS_NEVER;
    wake();
}

void host::leave()
{
    m_wants_to_leave = true;
    wake();
}

void host::wake()
{
    schedule(m_world.now);
}

void host::inject(torus_nic_addr_t dest, const void *data, size_t length)
{
    iovec iov               = {const_cast<void *>(data), length};
    torus_nic_burst_t burst = {dest, 0, &iov, 1, length, length, 0};

    m_nic->ops->send(m_nic, &burst, m_world.now);
}

void host::schedule(uint64_t when)
{
    when = std::max(when, m_awake_from);
    if (when < m_due) {
        m_due = when;
        m_world.m_wakeups.emplace(when, token);
    }
}

void host::progress()
{
    uint64_t now = m_world.now;

    m_due = TORUS_NEVER;
    torus_proto_receive(&proto, now);
    write_backlog();
    torus_proto_transmit(&proto, now);
    peak_inbox_blocks = std::max(peak_inbox_blocks, proto.inbox_blocks);

    if (m_wants_to_leave && m_backlog.empty() && !proto.leaving) {
        torus_proto_leave(&proto, now);
    }

    if (proto.leaving && torus_proto_has_left(&proto)) {
        kill();
        return;
    }

    if ((jitter > 0) && (now >= m_preemption)) {
        m_awake_from = now + m_world.below(jitter);
        m_preemption = m_awake_from + m_world.below(4 * jitter);
    }

    schedule(std::max(now + progress_time,
                      std::min(torus_proto_deadline(&proto),
                               m_nic->ops->arm(m_nic, now))));
}

} // namespace sim
