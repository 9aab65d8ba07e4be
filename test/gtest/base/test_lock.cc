/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "contest.h"

#include <atomic>
#include <chrono>
#include <future>
#include <gtest/gtest.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace {

class lock : public testing::Test {
protected:
    void SetUp() override
    {
        const long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0,
                                      0);

        if ((commands < 0) || !(commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
            GTEST_SKIP() << "without membarrier the lock is a plain mutex";
        }
    }

    ~lock() override
    {
        contest_destroy(contest);
    }

    /* Takes the lock until it comes by the bias, and keeps it. */
    bool acquire_by_bias()
    {
        const auto deadline = std::chrono::steady_clock::now() +
                              std::chrono::seconds(20);

        for (contest_acquire(contest); !contest_is_biased(contest);
             contest_acquire(contest)) {
            contest_release(contest);
            if (std::chrono::steady_clock::now() > deadline) {
                return false;
            }
        }
        return true;
    }

    bool another_thread_gets_in()
    {
        return std::async(std::launch::async,
                          [this] {
                              return contest_try(contest) &&
                                     (contest_release(contest), true);
                          })
                .get();
    }

    contest_t *contest = contest_create();
};

TEST_F(lock, bias_keeps_others_out_only_while_held)
{
    for (int round = 0; round < 3; ++round) {
        ASSERT_TRUE(acquire_by_bias());
        EXPECT_FALSE(another_thread_gets_in());
        contest_release(contest);
        EXPECT_TRUE(another_thread_gets_in());
    }
}

TEST_F(lock, revocations_lose_no_update)
{
    constexpr uint64_t VISITS = 1000;
    std::atomic<int> visitors{2};
    uint64_t own = 0, regained = 0;
    bool was_biased = true;

    /* They pause, so that the favourite earns the bias back in between */
    const auto visit = [&](bool waits) {
        for (uint64_t i = 0; i < VISITS; ++i) {
            if (waits) {
                contest_acquire(contest);
            }
            while (!waits && !contest_try(contest)) {
                std::this_thread::yield();
            }
            contest_count(contest);
            contest_release(contest);
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
        --visitors;
    };

    ASSERT_TRUE(acquire_by_bias());
    contest_release(contest);
    std::thread waiter(visit, true), trier(visit, false);
    for (; visitors > 0; ++own) {
        contest_acquire(contest);
        contest_count(contest);
        regained += (contest_is_biased(contest) && !was_biased) ? 1 : 0;
        was_biased = contest_is_biased(contest);
        contest_release(contest);
        if ((own % 1024) == 0) {
            std::this_thread::yield(); /* On one core, outside the lock */
        }
    }

    waiter.join();
    trier.join();
    EXPECT_EQ(own + (2 * VISITS) + 1, contest_count(contest));
    EXPECT_GT(regained, 0U);
}

} // namespace
