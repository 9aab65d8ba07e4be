/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The emulator among processes: joining, sleeping and dying. */

#include "emu_fixture.h"

#include <cmath>
#include <csignal>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace {

class emu_live : public emu_fixture {
protected:
    static bool is_readable(torus_nic_t *nic, int milliseconds = 0)
    {
        pollfd entry = {nic->attr.fd, POLLIN, 0};

        return poll(&entry, 1, milliseconds) == 1;
    }

    /* Sleeps as a user of the NIC would; empty if a wake-up was lost. */
    std::vector<uint32_t> wait_for_packets(torus_nic_t *nic)
    {
        std::vector<uint32_t> got;

        while ((got = receive(nic)).empty() &&
               ((nic->ops->arm(nic, now) <= now) || is_readable(nic, 10000))) {
        }
        return got;
    }

    /* A process that joins by path, and sends until it is killed. */
    pid_t start_sender(torus_nic_addr_t dest)
    {
        pid_t child = fork();
        torus_emu_t *joined;
        torus_nic_t *nic;

        if (child != 0) {
            return child;
        }

        alarm(20);
        if ((torus_emu_attach(torus_emu_path(emu), &joined) == 0) &&
            (torus_emu_nic_open(joined, 0, &nic) == 0)) {
            while (send(nic, dest, nic->attr.addr.slot, 8000) == 0) {
            }
        }
        _exit(1);
    }

    static void kill_and_reap(pid_t child)
    {
        ASSERT_GT(child, 0);
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
    }

    size_t memory_in_use()
    {
        struct stat info = {};

        EXPECT_EQ(0, stat(torus_emu_path(emu), &info));
        return info.st_blocks * 512;
    }
};

} // namespace

TEST_F(emu_live, is_joined_by_name_with_the_same_shape_only)
{
    std::string name = "test " + std::to_string(getpid());
    torus_emu_t *other;

    params.name = name.c_str();
    create("4x2");
    uint64_t first = torus_emu_id(emu);

    ASSERT_EQ(0, torus_emu_create(&params, &other, error));
    EXPECT_EQ(first, torus_emu_id(other));
    EXPECT_EQ(0U, torus_emu_next_node(emu));
    EXPECT_EQ(1U, torus_emu_next_node(other));
    torus_emu_detach(other);

    torus_shape_parse("2x4", &params.shape);
    EXPECT_EQ(-EEXIST, torus_emu_create(&params, &other, error));
    EXPECT_EQ("the emulated torus '" + name + "' is running as 4x2, not 2x4",
              error);

    torus_emu_detach(std::exchange(emu, nullptr));
    create("2x4");
    EXPECT_NE(first, torus_emu_id(emu));
}

TEST_F(emu_live, refuses_bad_input)
{
    torus_emu_t *other;
    torus_nic_t *nic;

    create("4");
    EXPECT_EQ(-EINVAL, torus_emu_nic_open(emu, 4, &nic));
    EXPECT_EQ(-EINVAL, torus_emu_attach("/dev/null", &other));
    params.link.loss = NAN;
    EXPECT_EQ(-EINVAL, torus_emu_create(&params, &other, error));
    EXPECT_NE(nullptr, strstr(error, "loss"));
}

TEST_F(emu_live, arm_wakes_once_and_tells_of_held_packets)
{
    params.link.latency = 1e-3;
    create("4");
    torus_nic_t *from = open(0), *to = open(1);

    EXPECT_EQ(TORUS_NIC_NEVER, to->ops->arm(to, now));
    EXPECT_FALSE(is_readable(to));
    send(from, to->attr.addr, 0);
    EXPECT_EQ(now, to->ops->arm(to, now));
    EXPECT_TRUE(is_readable(to));

    EXPECT_TRUE(receive(to).empty());
    EXPECT_EQ(now + millisecond, to->ops->arm(to, now));
    EXPECT_FALSE(is_readable(to));
}

TEST_F(emu_live, sleeping_ping_pong_loses_no_wake_up)
{
    constexpr uint32_t rounds = 5000;
    create("4");
    torus_nic_t *ping = open(0), *pong = open(1);
    uint32_t done = 0;

    std::thread echo([&] {
        for (uint32_t i = 0; (i < rounds) && !wait_for_packets(pong).empty();
             ++i) {
            send(pong, ping->attr.addr, i);
        }
    });
    do {
        send(ping, pong->attr.addr, done);
    } while (!wait_for_packets(ping).empty() && (++done < rounds));

    echo.join();
    EXPECT_EQ(rounds, done);
}

TEST_F(emu_live, one_sender_wakes_hundreds)
{
    create("4");
    torus_nic_t *from = open(0);

    for (unsigned i = 0; i < 600; ++i) {
        torus_nic_t *to = open(1);

        to->ops->arm(to, now);
        send(from, to->attr.addr, i);
        ASSERT_TRUE(is_readable(to)) << i;
    }
}

TEST_F(emu_live, inbox_stays_small_until_it_fills_and_drops)
{
    create("4");
    torus_nic_t *from = open(0), *to = open(1);
    size_t before = memory_in_use();

    for (uint32_t i = 0; i < 2000; ++i) {
        send(from, to->attr.addr, i, 8000);
        ASSERT_EQ(std::vector<uint32_t>{i}, receive(to));
    }
    EXPECT_LT(memory_in_use() - before, 64U << 10);

    for (unsigned lap = 0; lap < 3; ++lap) {
        for (uint32_t i = 0; i < 2000; ++i) {
            send(from, to->attr.addr, i, 8000);
        }

        std::vector<uint32_t> got = receive(to);
        ASSERT_NEAR(510, got.size(), 15);
        EXPECT_EQ(got.size() - 1, got.back());
    }
}

TEST_F(emu_live, killed_sender_harms_nobody_and_is_refused_for)
{
    create("4");
    torus_nic_t *other = open(2), *to = open(1);

    for (uint32_t round = 0; round < 50; ++round) {
        pid_t child               = start_sender(to->attr.addr);
        std::vector<uint32_t> got = wait_for_packets(to);

        kill_and_reap(child);
        ASSERT_FALSE(got.empty());
        receive(to);
        send(other, to->attr.addr, round);
        ASSERT_EQ(std::vector<uint32_t>{round}, receive(to));

        now += second;
        send(other, {0, static_cast<uint16_t>(got[0])}, round);
        ASSERT_EQ(std::vector<uint32_t>{round},
                  receive(other, TORUS_NIC_EVENT_REFUSED));
        EXPECT_EQ(to->attr.addr.slot + 1U, got[0]) << "the slot is reused";
    }
}
