/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "simulation.h"

#include <algorithm>

namespace sim {

torus_emu_link_params_t cable(double rate)
{
    torus_emu_link_params_t link = {};

    link.rate    = rate;
    link.latency = 5e-6;
    return link;
}

world::world(const std::string &dims, const torus_emu_link_params_t &link,
             uint64_t seed, const char *wrap, torus_emu_hardware_t hardware)
    : m_random(seed)
{
    torus_emu_params_t params = {};
    char error[TORUS_EMU_ERROR_MAX];

    require((torus_shape_parse(dims.c_str(), &shape) == nullptr) &&
                    ((wrap == nullptr) ||
                     (torus_shape_parse_wrap(wrap, &shape) == nullptr)),
            "the shape is valid");
    params.shape       = shape;
    params.link        = link;
    params.seed        = seed;
    params.hardware    = hardware;
    params.arrival_arg = this;
    params.arrival_cb  = [](void *arg, torus_nic_addr_t addr) {
        static_cast<world *>(arg)->m_slots[addr.slot]->wake();
    };
    if (torus_emu_create(&params, &emu, error) != 0) {
        throw violation(error);
    }
}

world::~world()
{
    fail_allocations(0);
    hosts.clear();
    torus_emu_detach(emu);
}

host &world::add(unsigned node)
{
    hosts.push_back(std::make_unique<host>(*this, node, hosts.size() + 1));

    host &made = *hosts.back();
    m_slots.resize(std::max<size_t>(m_slots.size(), made.addr.slot + 1));
    m_slots[made.addr.slot] = &made;
    return made;
}

void world::note(bool condition, const char *promise)
{
    if (!condition && (m_broken == nullptr)) {
        m_broken = promise;
    }
}

void world::require(bool condition, const char *promise)
{
    note(condition, promise);
    if (m_broken != nullptr) {
        throw violation(std::string("broken promise: ") + m_broken);
    }
}

bool world::run_until(const std::function<bool()> &done, uint64_t limit)
{
    uint64_t end = now + limit;

    while (!done()) {
        uint64_t next = torus_emu_advance(emu, now);

        if (m_wakeups.empty() || (m_wakeups.top().first > now)) {
            if (now == end) {
                return false;
            }

            now = std::min({next, end,
                            m_wakeups.empty() ? end : m_wakeups.top().first});
            continue;
        }

        auto [due, token] = m_wakeups.top();
        host &next_host   = *hosts[token - 1];
        m_wakeups.pop();
        if (next_host.is_alive() && (next_host.m_due == due)) {
            ++progress_calls;
            next_host.progress();
            require(true, "");
        }
    }

    return true;
}

void world::run_for(uint64_t duration)
{
    run_until([] { return false; }, duration);
}

bool world::run_until_delivered(uint64_t limit)
{
    return run_until([this] { return delivered == sent; }, limit);
}

void world::set_all_links(const torus_emu_link_params_t &link)
{
    for (unsigned node = 0; node < torus_shape_nodes(&shape); ++node) {
        for (unsigned port = 0; port < TORUS_MAX_PORTS; ++port) {
            torus_emu_set_link(emu, node, port, &link);
        }
    }
}

void world::set_node_cables(unsigned node, torus_emu_cable_state_t state)
{
    for (unsigned port = 0; port < TORUS_MAX_PORTS; ++port) {
        torus_emu_set_cable(emu, node, port, state);
    }
}

torus_emu_counters_t world::total_traffic() const
{
    torus_emu_counters_t total = {}, link;

    for (unsigned node = 0; node < torus_shape_nodes(&shape); ++node) {
        for (unsigned port = 0; port < TORUS_MAX_PORTS; ++port) {
            if (torus_emu_link_counters(emu, node, port, &link) == 0) {
                total.packets += link.packets;
                total.bytes += link.bytes;
                total.lost += link.lost;
                total.overflowed += link.overflowed;
            }
        }
    }

    return total;
}

} // namespace sim
