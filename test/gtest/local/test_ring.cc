/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "channel.h"

#include <cstring>
#include <deque>
#include <gtest/gtest.h>
#include <random>
#include <string>

namespace {

constexpr size_t LONGEST = 65536;

/* Every record that is read must be the oldest unread one. */
class ring : public testing::Test {
protected:
    void SetUp() override
    {
        channel = channel_open(read, this);
        ASSERT_NE(nullptr, channel);
    }

    void TearDown() override
    {
        channel_close(channel);
    }

    static void read(void *arg, const void *payload, size_t length)
    {
        auto &unread = static_cast<ring *>(arg)->unread;

        ASSERT_FALSE(unread.empty()) << "a record that nobody wrote";
        EXPECT_TRUE(unread.front() ==
                    std::string(static_cast<const char *>(payload), length));
        unread.pop_front();
    }

    void commit(const void *payload, size_t length)
    {
        unread.emplace_back(static_cast<const char *>(payload), length);
        channel_commit(channel, length);
    }

    bool write(size_t length)
    {
        void *payload = channel_reserve(channel, length);

        if (payload != nullptr) {
            commit(memset(payload, ++written, length), length);
        }
        return payload != nullptr;
    }

    void drain()
    {
        channel_drain(channel);
        ASSERT_EQ(0U, unread.size());
    }

    /* The writer may have to start again, and the reader to follow. */
    bool write_to_idle_reader(size_t length)
    {
        return write(length) || (drain(), write(length)) ||
               (drain(), write(length));
    }

    channel_t *channel = nullptr;
    std::deque<std::string> unread;
    int written = 0;
};

TEST_F(ring, random_records_arrive_in_order)
{
    std::seed_seq seed{1};
    std::mt19937 random(seed);

    for (int i = 0; i < 20000; ++i) {
        const size_t length = random() % ((LONGEST >> (random() % 16)) + 1);

        ASSERT_TRUE(write_to_idle_reader(length)) << i;
        if ((random() % 64) == 0) {
            drain();
        }
    }
    drain();
}

TEST_F(ring, full_ring_refuses_and_loses_nothing)
{
    for (const size_t length : {size_t(0), size_t(1000), LONGEST}) {
        while (write(length)) {
            ASSERT_LE(unread.size() * std::max<size_t>(length, 8), 4 * LONGEST);
        }
        drain();
    }
}

TEST_F(ring, stale_payload_is_no_header)
{
    constexpr size_t WORDS = 1000;

    /* Every word of one lap looks like a header of the next */
    for (int record = 0; record < 4; ++record) {
        auto *words = static_cast<uint64_t *>(
                channel_reserve(channel, WORDS * 8));

        for (size_t i = 0; i < WORDS; ++i) {
            words[i] = channel_forge_header(channel, &words[i], 1);
        }
        commit(words, WORDS * 8);
        drain();
    }

    for (int i = 0; i < 2000; ++i) {
        ASSERT_TRUE(write(8));
        drain();
    }
}

/* The reader then has only a jump to read, and must still return the room. */
TEST_F(ring, unused_reservation_does_not_starve_the_writer)
{
    for (int i = 0; i < 3000; ++i) {
        const void *before = channel_reserve(channel, 8);

        ASSERT_TRUE(write(8));
        drain();
        if (channel_reserve(channel, 8) < before) {
            EXPECT_TRUE(write_to_idle_reader(LONGEST / 2));
            return;
        }
    }
    FAIL() << "the writer never started again";
}

} // namespace
