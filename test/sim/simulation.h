/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SIMULATION_H_
#define TORUS_SIMULATION_H_

/*
 * The real protocol on the emulator's virtual clock. Every byte delivered is
 * checked; a broken promise throws sim::violation from the call that ran it.
 */

#include <nic/emu/emu.h>

extern "C" {
#include <protocol/protocol.h>
}

#include <functional>
#include <map>
#include <memory>
#include <queue>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace sim {

constexpr uint64_t usec = TORUS_USEC;
constexpr uint64_t msec = TORUS_MSEC;
constexpr uint64_t sec  = TORUS_SEC;
constexpr uint64_t kib  = 1024;
constexpr uint64_t mib  = 1024 * kib;

/* 500 Mbit/s, in bytes. */
constexpr double cable_rate = 62.5e6;

struct violation : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/* Blocks from malloc and its kin that are not yet freed. */
long live_allocations();

/* Makes about one malloc in "period" fail from here on; 0 for none. */
void fail_allocations(unsigned period, uint64_t seed = 1);

torus_emu_link_params_t cable(double rate = cable_rate);

enum class write_mode {
    copy,
    lend,         /* A heap buffer, spoiled and freed on release */
    lend_constant /* Memory that all streams share, for large runs */
};

class host;
class world;

/* One host's end of a connection. */
struct peer {
    torus_conn_t conn; /* First, for the callbacks */
    host *owner;
    write_mode mode;
    uint64_t wanted; /* Bytes given to host::send */
    uint64_t received;
    uint64_t last_delivery;
    uint64_t longest_stall; /* Between deliveries */
    uint64_t ended_at;
    unsigned borrowed; /* Buffers lent and not released */

    bool is_open() const
    {
        return (conn.end == TORUS_END_NONE) && !conn.aborting;
    }
};

/* A process with one interface. */
class host {
public:
    host(world &w, unsigned node, uint64_t host_token);
    ~host();
    host(const host &)            = delete;
    host &operator=(const host &) = delete;

    peer &to(const host &other);
    void send(const host &other, uint64_t length,
              write_mode mode = write_mode::lend);
    void pause(bool paused);
    void stop_for(uint64_t duration);
    void leave(); /* Closes once all goodbyes are said */
    void kill();
    void wake(); /* Needed after calling the protocol directly */

    bool is_alive() const
    {
        return m_nic != nullptr;
    }

    /* Sends raw bytes from this host's NIC. */
    void inject(torus_nic_addr_t dest, const void *data, size_t length);

    torus_proto_t proto;
    const uint64_t token;
    torus_nic_addr_t addr;
    std::map<uint64_t, peer> peers;
    unsigned peak_inbox_blocks = 0;

    /* The host is descheduled for up to this long, a fifth of the time. */
    uint64_t jitter = 0;

    /* Sees each burst first. Returns 0 to send it, a negated errno to fail
     * it, or 1 to lose it. */
    std::function<int(const torus_nic_burst_t &)> send_hook;
    std::function<void(peer &)> deliver_hook;

private:
    friend class world;

    /* What the protocol sees: the NIC, behind send_hook. */
    struct hooked_nic {
        torus_nic_t super;
        host *owner;
    };

    static const torus_nic_ops_t nic_ops;
    static const torus_proto_callbacks_t callbacks;

    static host &of(torus_nic_t *nic);
    peer *find(uint64_t peer_token, const torus_nic_addr_t *peer_addr);
    void deliver(peer &p, const void *data, size_t length);
    void end(peer &p);
    bool write(peer &p);
    void write_backlog();
    void progress();
    void schedule(uint64_t when);

    world &m_world;
    torus_nic_t *m_nic = nullptr;
    hooked_nic m_hooked;
    std::vector<peer *> m_backlog; /* With bytes yet to be written */
    uint64_t m_due        = TORUS_NEVER;
    uint64_t m_awake_from = 0;
    uint64_t m_preemption = 0;
    bool m_wants_to_leave = false;
};

class world {
public:
    explicit world(const std::string &dims,
                   const torus_emu_link_params_t &link = cable(),
                   uint64_t seed = 1, const char *wrap = nullptr,
                   torus_emu_hardware_t hardware = {});
    ~world();
    world(const world &)            = delete;
    world &operator=(const world &) = delete;

    host &add(unsigned node);

    /* Returns false if the time limit came first. */
    bool run_until(const std::function<bool()> &done, uint64_t limit);
    void run_for(uint64_t duration);

    /* Runs until all that was sent has been delivered. */
    bool run_until_delivered(uint64_t limit);

    void set_all_links(const torus_emu_link_params_t &link);
    void set_node_cables(unsigned node, torus_emu_cable_state_t state);
    torus_emu_counters_t total_traffic() const;

    uint64_t below(uint64_t bound)
    {
        return m_random() % bound;
    }

    /* For callbacks, which must not throw through the protocol. */
    void note(bool condition, const char *promise);

    /* Throws if this promise, or any before it, was broken. */
    void require(bool condition, const char *promise);

    torus_shape_t shape = {};
    torus_emu_t *emu    = nullptr;
    std::vector<std::unique_ptr<host>> hosts;

    /* Starts just before the protocol's 32-bit microseconds wrap. */
    uint64_t now            = (usec << 32) - (5 * msec);
    uint64_t timeout        = 60 * sec;
    uint64_t sent           = 0;
    uint64_t delivered      = 0;
    uint64_t progress_calls = 0;

private:
    friend class host;
    using wakeup = std::pair<uint64_t, uint64_t>; /* Time and token */

    std::mt19937_64 m_random;
    std::vector<host *> m_slots;
    std::priority_queue<wakeup, std::vector<wakeup>, std::greater<>> m_wakeups;
    const char *m_broken = nullptr;
};

} // namespace sim

#endif
