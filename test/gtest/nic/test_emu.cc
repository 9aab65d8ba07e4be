/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* What links do to packets, among processes and in a simulation alike. */

#include "emu_fixture.h"

#include <topology/route.h>

#include <algorithm>
#include <map>

namespace {

/* Times are the caller's in both modes, so these tests never wait. */
class emu_links : public emu_fixture, public testing::WithParamInterface<bool> {
protected:
    void SetUp() override
    {
        if (GetParam()) {
            params.arrival_cb = [](void *, torus_nic_addr_t) {};
        }
    }

    /* The numbers of those that arrive, of 1000 packets over one hop. */
    std::vector<uint32_t> send_thousand()
    {
        create("4");
        torus_nic_t *from = open(0), *to = open(1);

        for (uint32_t i = 0; i < 1000; ++i) {
            send(from, to->attr.addr, i);
        }

        now += second;
        return receive(to);
    }

    std::string table()
    {
        char *text   = nullptr;
        size_t size  = 0;
        FILE *stream = open_memstream(&text, &size);

        torus_emu_print_traffic(emu, stream);
        fclose(stream);

        std::string copy = text;
        free(text);
        return copy;
    }
};

} // namespace

INSTANTIATE_TEST_SUITE_P(simulated, emu_links, testing::Bool());

TEST_P(emu_links, counted_links_are_the_routes)
{
    std::map<std::pair<unsigned, unsigned>, uint64_t> expected;
    create("4x3x3");
    torus_nic_t *from = open(1), *to = open(19);

    for (unsigned plane = 0; plane < 6; ++plane) {
        send(from, to->attr.addr, plane, 100 + plane, plane);
        for (unsigned at = 1; at != 19;) {
            unsigned port = torus_route_port(&params.shape, plane, at, 19);

            expected[{at, port}] += 100 + plane;
            at = torus_shape_neighbor(&params.shape, at, port);
        }
    }

    EXPECT_EQ(6U, receive(to).size());
    for (unsigned link = 0; link < (36 * 6); ++link) {
        EXPECT_EQ((expected[{link / 6, link % 6}]),
                  counters(link / 6, link % 6).bytes);
    }
}

TEST_P(emu_links, cross_traffic_shares_a_rate_fairly_and_fully)
{
    constexpr size_t length = 1000 - TORUS_EMU_FRAMING;
    params.link.rate        = 1e6; /* A packet a millisecond */
    create("8");
    torus_nic_t *far = open(0), *near = open(2), *to = open(3);

    for (unsigned i = 0; i < 200; ++i, now += millisecond) {
        send(far, to->attr.addr, 0, length);
        send(near, to->attr.addr, 1, length);
    }

    std::vector<uint32_t> got = receive(to);
    EXPECT_NEAR(200, got.size(), 1);
    EXPECT_NEAR(100, std::count(got.begin(), got.end(), 0), 2);
}

TEST_P(emu_links, latency_adds_up_by_hop)
{
    params.link.latency = 1e-3;
    create("8");
    torus_nic_t *from = open(0), *to = open(3);

    send(from, to->attr.addr, 7);
    now += (3 * millisecond) - 1;
    EXPECT_TRUE(receive(to).empty());
    now += 1;
    EXPECT_EQ(std::vector<uint32_t>{7}, receive(to));
}

TEST_P(emu_links, short_packet_does_not_overtake)
{
    params.link.rate = 1e6;
    create("8");
    torus_nic_t *from = open(0), *to = open(3);

    send(from, to->attr.addr, 0, 8000);
    send(from, to->attr.addr, 1, 4);
    now += second;
    EXPECT_EQ((std::vector<uint32_t>{0, 1}), receive(to));
}

TEST_P(emu_links, loses_and_counts)
{
    params.link.loss          = 0.2;
    std::vector<uint32_t> got = send_thousand();

    EXPECT_NEAR(800, got.size(), 50);
    EXPECT_TRUE(std::is_sorted(got.begin(), got.end()));
    EXPECT_EQ(1000 - got.size(), counters(0, 0).lost);
}

TEST_P(emu_links, duplicates)
{
    params.link.duplication = 0.2;
    EXPECT_NEAR(1200, send_thousand().size(), 50);
}

TEST_P(emu_links, reorders)
{
    params.link.reordering    = 0.2;
    std::vector<uint32_t> got = send_thousand();

    EXPECT_EQ(1000U, got.size());
    EXPECT_FALSE(std::is_sorted(got.begin(), got.end()));
}

TEST_P(emu_links, full_queue_drops_the_tail)
{
    params.link.rate          = 1e6;
    params.link.queue         = 100UL * (4 + TORUS_EMU_FRAMING);
    std::vector<uint32_t> got = send_thousand();

    ASSERT_NEAR(100, got.size(), 1);
    EXPECT_EQ(got.size() - 1, got.back());
    EXPECT_EQ(1000 - got.size(), counters(0, 0).overflowed);
}

TEST_P(emu_links, long_packet_vanishes_on_the_way)
{
    create("8");
    torus_nic_t *from = open(0), *to = open(3);

    params.link.max_packet = 1472;
    ASSERT_EQ(0, torus_emu_set_link(emu, 1, 0, &params.link));
    EXPECT_EQ(0, send(from, to->attr.addr, 0, 1473));
    EXPECT_EQ(0, send(from, to->attr.addr, 1, 1472));
    EXPECT_EQ(-EMSGSIZE,
              send(from, to->attr.addr, 2, TORUS_EMU_MAX_PACKET + 1));
    EXPECT_EQ(std::vector<uint32_t>{1}, receive(to));
}

TEST_P(emu_links, node_with_every_cable_cut_is_out_of_reach)
{
    create("3x3x3");
    torus_nic_t *from = open(0), *to = open(13);

    for (unsigned port = 0; port < 6; ++port) {
        torus_emu_set_cable(emu, 13, port, TORUS_EMU_CABLE_CUT);
    }

    for (size_t mended : {0, 1}) {
        for (unsigned plane = 0; plane < 6; ++plane) {
            EXPECT_EQ(0, send(from, to->attr.addr, 0, 4, plane));
            EXPECT_EQ(0, send(to, from->attr.addr, 0, 4, plane));
        }

        EXPECT_EQ(mended, receive(to).size());
        EXPECT_EQ(mended, receive(from).size());
        torus_emu_set_cable(emu, 13, 4, TORUS_EMU_CABLE_WHOLE);
    }
}

TEST_P(emu_links, unplugged_first_cable_fails_the_send)
{
    create("8");
    torus_emu_set_cable(emu, 1, 1, TORUS_EMU_CABLE_UNPLUGGED);
    EXPECT_EQ(-ENETDOWN, send(open(0), open(1)->attr.addr, 0));
    EXPECT_EQ(-ENODEV, torus_emu_set_cable(emu, 1, 2, TORUS_EMU_CABLE_CUT));
}

TEST_P(emu_links, refusal_needs_a_vacant_slot_and_a_way_back)
{
    create("8");
    torus_nic_t *from = open(0), *closed = open(1);
    torus_nic_addr_t former = closed->attr.addr;

    close(closed);
    send(from, former, 1);
    send(from, {1, TORUS_NIC_VACANT_SLOT}, 2);
    send(from, {1, from->attr.addr.slot}, 3);
    send(from, {1, UINT16_MAX}, 4);
    EXPECT_EQ((std::vector<uint32_t>{1, 2, 3, 4}),
              receive(from, TORUS_NIC_EVENT_REFUSED));

    params.link.loss = 1;
    torus_emu_set_link(emu, 1, torus_route_port(&params.shape, 1, 1, 0),
                       &params.link);
    send(from, former, 5);
    EXPECT_TRUE(receive(from, TORUS_NIC_EVENT_REFUSED).empty());
}

TEST_P(emu_links, table_stays_short)
{
    create("32x32x32");
    torus_nic_t *to = open(1);

    send(open(0), to->attr.addr, 0, 1500);
    receive(to);

    std::string text = table();
    EXPECT_NE(std::string::npos, text.find("0,0,0 +x: 1.5 kB")) << text;
    EXPECT_NE(std::string::npos, text.find("1 of 196608 links used")) << text;
    EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 10);
}
