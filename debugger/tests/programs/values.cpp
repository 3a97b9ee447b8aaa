// Values of every kind that a debugger unfolds.
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Base { int id = 1; };
class Cell : public Base {
public:
    double heat = 1.5;
    int sides[2] = {4, 5};
private:
    union { int raw = 3; unsigned bits; };
};
static double field[2000000];

void stop() {}

int look(int n, const std::vector<double> &given, int &count) {
    std::vector<double> many(1000000, 2.0), none;
    std::map<std::string, int> ages{{"a", 1}, {"b", 2}};
    std::string text = "h\xc3\xa9 \"x\"\n\x1b";
    Cell cell, *pointer = &cell, *null = nullptr;
    std::vector<Cell> cells(2);
    auto owned = std::make_unique<Cell>();
    const char *plain = "plain";
    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
    for (int i = 0; i < 1000; i++) many[i] = i;
    field[1999999] = NAN;
    {
        int n = 5;
        stop();
        return n;
    }
}

int main() {
    int count = 7;
    return look(1, {1, 2}, count);
}
