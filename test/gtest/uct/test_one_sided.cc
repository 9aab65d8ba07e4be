/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Puts, gets and atomics: passive targets, fences and flushes. */

#include "fixture.h"

namespace {

class one_sided : public uct_pair {
protected:
    /* Queues the request behind messages that the target has no room for. */
    void hold_back(request &held)
    {
        ASSERT_TRUE(eventually([&] {
            node::fill(ep);
            return uct_ep_pending_add(ep, &held, 0) == UCS_OK;
        }));
    }
};

TEST_P(one_sided, target_calls_nothing)
{
    const memory target(*b, (3 << 20) + 8);
    const remote_key key(target.packed);
    bytes sent           = pattern(target.size, 1), got(target.size);
    const uct_iov_t from = iov_of(sent), to = iov_of(got);
    completion put, get, fetch;
    uint64_t previous = 0;

    ASSERT_OK(put.await(*a, uct_ep_put_zcopy(ep, &from, 1, target.at(), key,
                                             &put)));
    ASSERT_OK(get.await(*a,
                        uct_ep_get_zcopy(ep, &to, 1, target.at(), key, &get)));
    EXPECT_TRUE(sent == got);

    ASSERT_OK(fetch.await(*a, uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_SWAP, 7,
                                                    &previous, target.at(), key,
                                                    &fetch)));
    EXPECT_EQ(0, memcmp(&previous, sent.data(), 8));
    EXPECT_EQ(7U, target.word());
}

TEST_P(one_sided, neither_side_progresses)
{
    const memory target(*b, 8);
    const remote_key key(target.packed);

    for (uint64_t count = 1; count <= 20; ++count) {
        ASSERT_OK(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, target.at(),
                                       key));
        ASSERT_TRUE(eventually([&] { return target.word() == count; }));
    }
}

TEST_P(one_sided, passes_messages_that_await_the_target)
{
    const memory target(*b, 8);
    const remote_key key(target.packed);

    ASSERT_OK(a->send(ep, 1));
    ASSERT_OK(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, target.at(), key));
    ASSERT_OK(a->send(ep, 2));
    ASSERT_OK(a->flush(ep));
    EXPECT_EQ(1U, target.word());
    EXPECT_TRUE(b->received.empty());

    ASSERT_TRUE(progress_until([&] { return b->received.size() == 2; }));
    EXPECT_EQ((std::vector<uint64_t>{1, 2}), b->received);
}

TEST_P(one_sided, get_short_leaves_nothing_behind)
{
    const memory target(*b, a->attr.cap.get.max_short);
    const remote_key key(target.packed);
    const bytes contents = pattern(target.size, 2);

    std::copy(contents.begin(), contents.end(), target.data);
    for (const size_t length : {size_t(1), size_t(100), target.size}) {
        bytes got(length);

        ASSERT_OK(uct_ep_get_short(ep, got.data(), length, target.at(), key));
        EXPECT_TRUE(std::equal(got.begin(), got.end(), contents.begin()));
        EXPECT_OK(uct_iface_flush(a->iface, 0, nullptr));
    }
}

TEST_P(one_sided, gets_without_progress_are_bounded)
{
    const memory target(*b, 8);
    const remote_key key(target.packed);
    bytes got(8);
    const uct_iov_t iov = iov_of(got);
    size_t count        = 0;

    for_a_while(
            [&] {
                while (uct_ep_get_zcopy(ep, &iov, 1, target.at(), key,
                                        nullptr) == UCS_INPROGRESS) {
                    ++count;
                }
            },
            200);
    EXPECT_LE(count, 8192U);
    EXPECT_OK(a->flush(ep));
}

TEST_P(one_sided, fence_holds_mapped_memory_back)
{
    const memory data(*b, 8), flag(*b, 8, memory::ALLOCATED);
    const remote_key data_key(data.packed), flag_key(flag.packed);

    for (uint64_t round = 1; round <= 20; ++round) {
        ASSERT_OK(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, data.at(),
                                       data_key));
        ASSERT_OK((round % 2) ? uct_ep_fence(ep, 0)
                              : uct_iface_fence(a->iface, 0));
        ASSERT_OK(a->retry([&] {
            return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, flag.at(),
                                        flag_key);
        }));
        ASSERT_TRUE(eventually([&] { return flag.word() == round; }));
        ASSERT_EQ(round, data.word());
    }
}

TEST_P(one_sided, fence_holds_a_put_behind_a_get)
{
    const memory target(*b, 8 << 20);
    const remote_key key(target.packed);
    bytes got(target.size, 1);
    const uint8_t later = 2;

    ASSERT_EQ(UCS_INPROGRESS, start_get(ep, got, target.at(), key, nullptr));
    ASSERT_OK(uct_ep_fence(ep, 0));
    ASSERT_OK(a->retry([&] {
        return uct_ep_put_short(ep, &later, 1, target.at(target.size - 1), key);
    }));
    ASSERT_OK(a->flush(ep));
    EXPECT_EQ(0, got.back());
    EXPECT_EQ(later, target.data[target.size - 1]);
}

TEST_P(one_sided, fence_between_pending_requests)
{
    const memory data(*b, 8), flag(*b, 8, memory::ALLOCATED);
    const remote_key data_key(data.packed), flag_key(flag.packed);
    request first([&] {
        return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, data.at(),
                                    data_key);
    });
    request second([&] {
        return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, flag.at(),
                                    flag_key);
    });

    hold_back(first);
    ASSERT_OK(uct_iface_fence(a->iface, 0));
    ASSERT_OK(uct_ep_pending_add(ep, &second, 0));
    ASSERT_TRUE(eventually([&] {
        b->progress();
        a->progress();
        return flag.word() == 1;
    }));
    EXPECT_EQ(1U, data.word());
}

/* UCP ends a worker's flush as soon as its interfaces say they are flushed. */
TEST_P(one_sided, iface_flush_waits_for_pending_requests)
{
    const memory target(*b, 8);
    const remote_key key(target.packed);
    request held([&] {
        return uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, target.at(), key);
    });

    hold_back(held);
    EXPECT_EQ(UCS_INPROGRESS, uct_iface_flush(a->iface, 0, nullptr));
    ASSERT_TRUE(progress_until(
            [&] { return uct_iface_flush(a->iface, 0, nullptr) == UCS_OK; }));
    EXPECT_EQ(1U, target.word());
}

TEST_P(one_sided, cancel_lets_go_of_the_buffers)
{
    const memory target(*b, 16 << 20);
    const remote_key key(target.packed);
    bytes data(target.size, 1);
    completion got;

    ASSERT_EQ(UCS_INPROGRESS, start_get(ep, data, target.at(), key, &got));
    ASSERT_OK(uct_ep_flush(ep, UCT_FLUSH_FLAG_CANCEL, nullptr));
    EXPECT_EQ(0, got.count);
    std::fill(data.begin(), data.end(), 1);

    EXPECT_EQ(UCS_ERR_CANCELED, a->send(ep, 1));
    EXPECT_OK(a->flush(a->connect(b->addr)));
    EXPECT_EQ(nullptr, memchr(data.data(), 0, data.size()));
}

ON_BOTH_DEVICES(one_sided);

} // namespace
