// Keeps memory in many ways. Each marked line allocates what one holder keeps.
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

enum { COUNT = 200, SIZE = 5000 };

struct Job {
    char payload[SIZE];
    Job *next;
};

struct Registry {
    static std::map<int, std::string> entries;
};

struct Server {
    int port;
    std::vector<char *> scratch;
    std::unordered_map<int, std::shared_ptr<Job>> jobs;
};

std::map<int, std::string> Registry::entries;
std::deque<std::string> pending_jobs;
Server server;
static Job *buckets[64];
namespace shop {
Job *list;
}

static void remember() {
    static std::vector<std::unique_ptr<Job>> history;
    history.emplace_back(new Job()); // static
}

int main() {
    std::vector<std::string> rows;
    for (int i = 0; i < COUNT; i++) {
        pending_jobs.emplace_back(SIZE, 'x');                       // deque
        Registry::entries[i].assign(SIZE, 'x');                     // member
        server.jobs[i] = std::make_shared<Job>();                   // field
        buckets[i % 64] = new Job{{}, buckets[i % 64]};             // array
        shop::list = new Job{{}, shop::list};                       // list
        rows.emplace_back(SIZE, 'x');                               // local
        server.scratch.push_back(&rows.back()[0]);
        remember();
    }
    server.scratch.clear();
    _exit(0);
}
