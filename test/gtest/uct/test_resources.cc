/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* What peers and endpoints cost. */

#include "fixture.h"

#include <base/clock.h>
#include <nic/emu/emu.h>
#include <protocol/wire.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <malloc.h>
#include <sys/resource.h>

namespace {

using resources = uct_pair;

size_t open_descriptors()
{
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                         {});
}

size_t mapped_rings()
{
    std::ifstream maps("/proc/self/maps");
    size_t count = 0;

    for (std::string line; std::getline(maps, line);) {
        count += (line.find("torus-ring") != std::string::npos) ? 1 : 0;
    }
    return count;
}

/* Leaves the process only so many more descriptors, while it exists. */
class descriptor_limit {
public:
    explicit descriptor_limit(size_t spare)
    {
        getrlimit(RLIMIT_NOFILE, &saved);
        const rlimit low = {open_descriptors() - 1 + spare, saved.rlim_max};
        EXPECT_EQ(0, setrlimit(RLIMIT_NOFILE, &low));
    }

    ~descriptor_limit()
    {
        setrlimit(RLIMIT_NOFILE, &saved);
    }

private:
    rlimit saved = {};
};

TEST_P(resources, endpoints_need_no_descriptors)
{
    constexpr size_t PEERS = 8, ENDPOINTS = 2000;
    std::list<node> others;

    for (size_t i = 0; i < PEERS; ++i) {
        others.emplace_back(GetParam());
    }

    const descriptor_limit limit(8);
    for (node &other : others) {
        for (size_t i = 0; i < (ENDPOINTS / PEERS); ++i) {
            ASSERT_OK(a->send(a->connect(other.addr), i));
        }
    }

    for (node &other : others) {
        ASSERT_TRUE(progress_until([&] {
            other.progress();
            return other.received.size() == (ENDPOINTS / PEERS);
        }));
    }
}

TEST_P(resources, nothing_is_lost_while_descriptors_are_short)
{
    ucs_status_t status;

    {
        const descriptor_limit limit(0);
        status = uct_ep_am_short(ep, AM_ID, 1, nullptr, 0);
        for_a_while([&] { a->progress(), b->progress(); }, 20);
    }

    if (status != UCS_OK) {
        ASSERT_EQ(UCS_ERR_NO_RESOURCE, status);
        ASSERT_OK(a->send(ep, 1));
    }
    EXPECT_TRUE(progress_until([&] { return b->received.size() == 1; }));
}

TEST_P(resources, closing_returns_descriptors_and_rings)
{
    const size_t descriptors = open_descriptors();

    {
        node first(GetParam()), second(GetParam());
        const memory target(second, 8, memory::ALLOCATED);
        const remote_key key(target.packed);

        ASSERT_OK(first.send(first.connect(second.addr), 1));
        ASSERT_TRUE(eventually(
                [&] { return second.progress(), !second.received.empty(); }));
    }

    EXPECT_EQ(descriptors, open_descriptors());
    EXPECT_EQ(0U, mapped_rings());
}

ON_BOTH_DEVICES(resources);

using guests = uct_pair;

/* A broken peer that has the token, and takes a new name for every packet. */
TEST_P(guests, are_turned_away_beyond_a_limit)
{
    constexpr size_t LIMIT     = 65536 + (8 * 256);
    torus_wire_header_t header = {};
    iovec iov                  = {&header, sizeof(header)};
    torus_nic_burst_t burst    = {};
    torus_emu_t *emu;
    torus_nic_t *nic;
    uint64_t addr[2]; /* The token, and then the node above the slot */

    ASSERT_OK(a->send(ep, 1));
    ASSERT_TRUE(progress_until([&] { return b->received.size() == 1; }));
    ASSERT_EQ(0, torus_emu_attach(emulator_path(false), &emu));
    ASSERT_EQ(0, torus_emu_nic_open(emu, 0, &nic));

    memcpy(addr, b->addr.iface, sizeof(addr));
    burst.dest   = {uint16_t(addr[1] >> 16), uint16_t(addr[1])};
    burst.iov    = &iov;
    burst.iovcnt = 1;
    burst.length = burst.packet_size = sizeof(header);
    header.token                     = addr[0];
    header.type                      = TORUS_PACKET_ACK;
    header.version                   = TORUS_WIRE_VERSION;
    header.source_slot               = nic->attr.addr.slot;
    for (header.source = 1; header.source <= (LIMIT + 1000); ++header.source) {
        nic->ops->send(nic, &burst, torus_clock_now());
        for (int i = 0; (i < 256) && (b->progress() == 0); ++i) {
        }
    }

    node late(GetParam());
    ASSERT_OK(late.send(late.connect(b->addr), 2));
    ASSERT_OK(a->send(ep, 3));
    EXPECT_TRUE(progress_until([&] {
        return late.progress(),
               !late.errors.empty() && (b->received.size() > 1);
    }));
    EXPECT_EQ((std::vector<uint64_t>{1, 3}), b->received);
    nic->ops->close(nic);
    torus_emu_detach(emu);
}

INSTANTIATE_TEST_SUITE_P(, guests, testing::Values("fabric"));

using quiet_peers = uct_fixture;

/* Progress polls rings and nothing else, so without a ring there is no polling.
 */
TEST_P(quiet_peers, have_no_ring_and_cost_a_kibibyte)
{
    constexpr size_t PEERS = 32;
    std::list<node> others;
    std::vector<uct_ep_h> eps;
    node hub(GetParam());

    const auto talk = [&](size_t round) {
        auto ep = eps.begin();
        for (node &other : others) {
            ASSERT_OK(hub.send(*ep++, round));
            ASSERT_TRUE(eventually([&] {
                return other.progress(), other.received.size() == round;
            }));
        }
    };

    /* The first ring of a process loads the machine's topology */
    ASSERT_OK(hub.send(hub.connect(hub.addr), 0));
    for (size_t i = 0; i < PEERS; ++i) {
        others.emplace_back(GetParam()).received.reserve(2);
    }

    eps.reserve(PEERS);
    const size_t before = mallinfo2().uordblks;
    for (const node &other : others) {
        eps.push_back(hub.connect(other.addr));
    }

    talk(1);
    EXPECT_GE(mapped_rings(), 2 * PEERS);
    /* The hub is a peer to each, too */
    EXPECT_LE(mallinfo2().uordblks, before + (2 * PEERS * 1024));
    ASSERT_TRUE(eventually([&] {
        return for_a_while([&] { hub.progress(); }), mapped_rings() == 0;
    }));
    talk(2);
}

INSTANTIATE_TEST_SUITE_P(, quiet_peers, testing::Values("local"));

} // namespace
