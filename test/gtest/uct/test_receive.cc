/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* How messages reach their handlers, and how a waiter is woken. */

#include "fixture.h"

#include <ucs/vfs/base/vfs_obj.h>

#include <numeric>
#include <thread>

namespace {

/* Only a lost wake-up takes this long. */
constexpr int WAKE_LIMIT_MS = 20000;

class receive : public uct_pair {
protected:
    /* Sleeps between progresses, as an event-driven program does. */
    static bool sleep_until(const node &sleeper,
                            const std::function<bool()> &condition)
    {
        for (;;) {
            while (sleeper.progress() > 0) {
            }

            sleeper.arm();
            if (condition()) {
                return true;
            }
            if (!sleeper.is_woken(WAKE_LIMIT_MS)) {
                return false;
            }
        }
    }

    static std::string counters(const node &owner)
    {
        ucs_string_buffer_t text;
        char path[128];

        snprintf(path, sizeof(path), "/uct/worker/%p/iface/%p", owner.worker,
                 owner.iface);
        EXPECT_OK(ucs_vfs_path_list_dir(
                path, [](const char *, void *) {}, nullptr));
        ucs_string_buffer_init(&text);
        EXPECT_OK(ucs_vfs_path_read_file(
                (std::string(path) + "/counters").c_str(), &text));
        std::string result = ucs_string_buffer_cstr(&text);
        ucs_string_buffer_cleanup(&text);
        return result;
    }
};

TEST_P(receive, descriptors_have_headroom_and_alignment)
{
    node_options options;
    options.headroom     = 40;
    options.alignment    = 256;
    options.align_offset = 8;

    const node keeper(GetParam(), options);
    uct_ep_h to_keeper = a->connect(keeper.addr);
    std::vector<std::pair<uint8_t *, size_t>> kept;
    const auto keep = [](void *arg, void *data, size_t length, unsigned flags) {
        EXPECT_TRUE(flags & UCT_CB_PARAM_FLAG_DESC);
        static_cast<decltype(kept) *>(arg)->emplace_back(static_cast<uint8_t *>(
                                                                 data),
                                                         length);
        return UCS_INPROGRESS;
    };

    ASSERT_OK(uct_iface_set_am_handler(keeper.iface, AM_ID, keep, &kept, 0));
    for (size_t length = 1; length <= a->attr.cap.am.max_short; length *= 3) {
        bytes data          = pattern(length, length);
        const uct_iov_t iov = iov_of(data);
        const size_t count  = kept.size();

        ASSERT_OK(uct_ep_am_short_iov(to_keeper, AM_ID, &iov, 1));
        ASSERT_TRUE(eventually(
                [&] { return keeper.progress(), kept.size() > count; }));
        memset(kept.back().first - options.headroom, 0xff, options.headroom);
    }

    for (const auto &[data, length] : kept) {
        EXPECT_EQ(0U, reinterpret_cast<uintptr_t>(data + options.align_offset) %
                              options.alignment);
        EXPECT_EQ(pattern(length, length), bytes(data, data + length));
        uct_iface_release_desc(data - options.headroom);
    }
}

TEST_P(receive, only_async_handlers_run_without_progress)
{
    const uint8_t async_id = AM_ID + 1;
    std::atomic<int> calls{0};
    const auto count = [](void *arg, void *, size_t, unsigned) {
        ++*static_cast<std::atomic<int> *>(arg);
        return UCS_OK;
    };

    ASSERT_OK(uct_iface_set_am_handler(b->iface, async_id, count, &calls,
                                       UCT_CB_FLAG_ASYNC));
    ASSERT_OK(uct_ep_am_short(ep, async_id, 0, nullptr, 0));
    ASSERT_TRUE(eventually([&] { return calls == 1; }));

    /* A waiter must learn that something happened */
    EXPECT_TRUE(eventually([&] { return uct_iface_progress(b->iface) > 0; }));

    /* Nor may one overtake a message that waits for the application */
    ASSERT_OK(a->send(ep, 1));
    ASSERT_OK(uct_ep_am_short(ep, async_id, 0, nullptr, 0));
    for_a_while([] {}, 300);
    EXPECT_TRUE(b->received.empty());
    EXPECT_EQ(1, calls);
    EXPECT_TRUE(progress_until([&] { return calls == 2; }));
    EXPECT_EQ(1U, b->received.size());
}

TEST_P(receive, async_request_runs_without_progress)
{
    request held([&] { return uct_ep_am_short(ep, AM_ID, 0, nullptr, 0); });

    ASSERT_TRUE(eventually([&] {
        node::fill(ep);
        return uct_ep_pending_add(ep, &held, UCT_CB_FLAG_ASYNC) == UCS_OK;
    }));
    EXPECT_TRUE(eventually([&] { return b->progress(), held.done.load(); }));
}

TEST_P(receive, full_channel_keeps_order)
{
    std::vector<uint64_t> sent(node::fill(ep));

    std::iota(sent.begin(), sent.end(), 0);
    ASSERT_TRUE(
            progress_until([&] { return b->received.size() >= sent.size(); }));
    EXPECT_TRUE(sent == b->received);
}

TEST_P(receive, idle_waiter_stays_asleep)
{
    ASSERT_OK(a->send(ep, 1));
    ASSERT_TRUE(sleep_until(*b, [&] { return !b->received.empty(); }));

    /* Once the last acknowledgement has passed */
    EXPECT_TRUE(eventually(
            [&] { return b->progress(), b->arm(), !b->is_woken(250); }));
}

TEST_P(receive, sleepers_play_ping_pong)
{
    constexpr size_t ROUNDS = 500;
    uct_ep_h back           = b->connect(a->addr);
    const auto play         = [](node &player, uct_ep_h to, size_t lead) {
        for (size_t round = 0; round < ROUNDS; ++round) {
            ASSERT_TRUE(sleep_until(player, [&] {
                return player.received.size() >= round + lead;
            }));
            ASSERT_OK(player.send(to, round));
        }
    };

    std::thread other([&] { play(*b, back, 1); });
    play(*a, ep, 0);
    other.join();
    EXPECT_EQ(ROUNDS, b->received.size());
}

TEST_P(receive, sleeper_is_woken_by_room)
{
    request held([&] { return uct_ep_am_short(ep, AM_ID, 0, nullptr, 0); });

    ASSERT_TRUE(eventually([&] {
        node::fill(ep);
        return uct_ep_pending_add(ep, &held, 0) == UCS_OK;
    }));
    std::thread reader([&] {
        for_a_while([] {}, 20);
        eventually([&] { return b->progress(), held.done.load(); });
    });
    EXPECT_TRUE(sleep_until(*a, [&] { return held.done.load(); }));
    reader.join();
}

TEST_P(receive, sleeper_is_woken_by_a_passive_target)
{
    const memory target(*b, 8 << 20);
    const remote_key key(target.packed);
    bytes data          = pattern(target.size, 3);
    const uct_iov_t iov = iov_of(data);
    completion put, got;

    ASSERT_EQ(UCS_INPROGRESS,
              uct_ep_put_zcopy(ep, &iov, 1, target.at(), key, &put));
    ASSERT_TRUE(sleep_until(*a, [&] { return put.count == 0; }));
    ASSERT_EQ(UCS_INPROGRESS, start_get(ep, data, target.at(), key, &got));
    ASSERT_TRUE(sleep_until(*a, [&] { return got.count == 0; }));
    EXPECT_TRUE(data == pattern(target.size, 3));
}

TEST_P(receive, counters_are_in_the_vfs)
{
    for (uint64_t number = 0; number < 3; ++number) {
        ASSERT_OK(a->send(ep, number));
    }

    ASSERT_TRUE(progress_until([&] { return b->received.size() == 3; }));
    EXPECT_PRED_FORMAT2(testing::IsSubstring,
                        is_local() ? " device=local" : " device=fabric",
                        counters(*a));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, " tx_messages=3 tx_bytes=24 ",
                        counters(*a));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, " rx_messages=3 rx_bytes=24 ",
                        counters(*b));
}

ON_BOTH_DEVICES(receive);

} // namespace
