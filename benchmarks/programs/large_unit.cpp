// One unit of a large program. Nothing in it is global, so it can be linked any number of times.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

void enlist(int (*stage)(int));
int next_stage(int depth);

namespace {

template <int Kind> struct Record {
    std::string name;
    int weight;
    bool operator<(const Record &other) const { return weight < other.weight; }
};

template <int Kind> __attribute__((noinline)) int process(int depth) {
    std::map<Record<Kind>, std::shared_ptr<Record<Kind>>> index;
    std::vector<Record<Kind>> records;
    for (int weight = 0; weight < 3; weight++) {
        records.push_back({std::to_string(depth), -weight});
        index[records.back()] = std::make_shared<Record<Kind>>(records.back());
    }
    std::stable_sort(records.begin(), records.end());
    std::function<int(int)> onward = [&](int steps) {
        if constexpr (Kind == 0)
            return next_stage(steps + 1) + records[0].weight;
        else
            return process<Kind - 1>(steps) + records[0].weight;
    };
    return onward(depth) + index.size();
}

const int enlisted = (enlist(process<4>), 0);

} // namespace
