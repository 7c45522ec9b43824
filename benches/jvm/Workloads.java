import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;

final class Workloads {
    static final int ROWS = 1_000;
    private static final int ROW = 1_000, SCOPE = 10_000, WRITES = 1_000, MILLION = 1_000_000;

    private record Payload(long first, long second) {
        Payload(long n) {
            this(n, n);
        }
    }

    private record Node(Node left, Node right) {
        static Node tree(int n) {
            Node left = n > 1 ? tree(n / 2) : null;
            Node right = n > 2 ? tree((n - 1) / 2) : null;
            return new Node(left, right);
        }

        int size() {
            return 1 + (left == null ? 0 : left.size()) + (right == null ? 0 : right.size());
        }
    }

    private static final class Widget {
        Payload value = new Payload(0);
    }

    private static void churn(int n) {
        long sum = 0;
        for (int i = 0; i < n; i++) {
            var payload = new Payload(i);
            Measure.consume(payload);
            sum += payload.first;
        }
        Measure.check(sum == Measure.sumBelow(n));
    }

    private static void fill(Payload[] row, int stamp) {
        for (int i = 0; i < row.length; i++) row[i] = new Payload(stamp);
    }

    private static Payload[][] withRows(int count) {
        var rows = new Payload[count][ROW];
        for (var row : rows) fill(row, 0);
        System.gc();
        return rows;
    }

    private static long sumRows(Payload[][] rows) {
        return Arrays.stream(rows).flatMap(Arrays::stream).mapToLong(Payload::first).sum();
    }

    static double alloc(int liveRows) {
        int scopes = 500, n = Measure.scaled(SCOPE);
        var rows = withRows(liveRows);
        double time = Measure.median(() -> Measure.nanos(() -> {
            for (int i = 0; i < scopes; i++) churn(n);
        }));
        // Escape analysis must not have removed the objects.
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        churn(n);
        Measure.check(threads.getCurrentThreadAllocatedBytes() - before >= 24L * n);
        Measure.check(sumRows(rows) == 0);
        return time / scopes / n;
    }

    private static int nodes(int depth) {
        return (2 << depth) - 1;
    }

    private static void temporaryTree(int depth) {
        Measure.check(Node.tree(nodes(depth)).size() == nodes(depth));
    }

    static double binaryTrees() {
        int max = (int) Math.max(18 + Math.log(Measure.scale) / Math.log(2), 4);
        return Measure.median(() -> Measure.nanos(() -> {
            temporaryTree(max + 1);
            var kept = Node.tree(nodes(max));
            for (int depth = 4; depth <= max; depth += 2) {
                for (int i = 0; i < 1 << (max - depth + 4); i++) temporaryTree(depth);
            }
            Measure.check(kept.size() == nodes(max));
        }));
    }

    static double fullGc() {
        var tree = Node.tree(Measure.scaled(MILLION));
        double time = Measure.median(() -> Measure.nanos(System::gc));
        Measure.check(tree.size() == Measure.scaled(MILLION));
        return time;
    }

    private static double frame(Payload[] row, int stamp) {
        long start = System.nanoTime();
        fill(row, stamp);
        churn(SCOPE - ROW);
        return System.nanoTime() - start;
    }

    static double worstFrame() {
        Measure.warmUp(() -> frame(new Payload[ROW], 0));
        int count = Measure.scaled(ROWS);
        var rows = withRows(count);
        double worst = 0;
        for (int i = 0; i < 2 * count; i++) worst = Math.max(worst, frame(rows[i % count], i));
        Measure.check(sumRows(rows) == (Measure.sumBelow(2 * count) - Measure.sumBelow(count)) * ROW);
        return worst;
    }

    private static Widget[] newWidgets(int count) {
        var widgets = new Widget[count];
        Arrays.setAll(widgets, i -> new Widget());
        return widgets;
    }

    private static double scatterFrame(Widget[] widgets, int[] targets, int stamp) {
        long start = System.nanoTime();
        for (int target : targets) widgets[target].value = new Payload(stamp);
        churn(SCOPE - WRITES);
        return System.nanoTime() - start;
    }

    static double scatter() {
        int count = Measure.scaled(MILLION), frames = Measure.scaled(20_000);
        var targets = new int[WRITES];
        var one = newWidgets(1);
        Measure.warmUp(() -> scatterFrame(one, targets, 0));
        var widgets = newWidgets(count);
        System.gc();
        var random = new Measure.Xorshift();
        double worst = 0;
        for (int stamp = 0; stamp < frames; stamp++) {
            for (int i = 0; i < WRITES; i++) targets[i] = random.below(count);
            worst = Math.max(worst, scatterFrame(widgets, targets, stamp));
        }
        random = new Measure.Xorshift();
        var expected = new long[count];
        for (long write = 0; write < (long) frames * WRITES; write++) {
            expected[random.below(count)] = write / WRITES;
        }
        long sum = Arrays.stream(widgets).mapToLong(widget -> widget.value.first).sum();
        Measure.check(sum == Arrays.stream(expected).sum());
        return worst;
    }
}
