// A producer outruns its consumer. Everything is freed at the end, so no leak checker objects.
// Usage: backlog [SECONDS]
#include <chrono>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

static std::mutex lock;
static std::deque<std::string> jobs;

static void produce() {
    std::lock_guard<std::mutex> guard(lock);
    jobs.emplace_back(4000, 'x'); // allocated
}

static void consume() {
    std::lock_guard<std::mutex> guard(lock);
    if (!jobs.empty()) jobs.pop_front();
}

static void repeat(void (*action)(), int times_a_tick, double seconds) {
    for (int tick = 0; tick < seconds * 100; tick++) {
        for (int i = 0; i < times_a_tick; i++) action();
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

int main(int count, char **arguments) {
    double seconds = count > 1 ? std::atof(arguments[1]) : 10;
    std::thread consumer(repeat, consume, 10, seconds);
    repeat(produce, 20, seconds);
    consumer.join();
    jobs.clear();
}
