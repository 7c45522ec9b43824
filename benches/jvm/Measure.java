import java.util.ArrayList;
import java.util.Collections;
import java.util.function.DoubleSupplier;

final class Measure {
    static double scale = 1;

    /** A fixed sequence of random numbers: xorshift64. */
    static final class Xorshift {
        private long state = 0x9E37_79B9_7F4A_7C15L;

        int below(int bound) {
            state ^= state << 13;
            state ^= state >>> 7;
            state ^= state << 17;
            return (int) Long.remainderUnsigned(state, bound);
        }
    }

    static int scaled(int size) {
        return (int) Math.ceil(size * scale);
    }

    /** benches/compare declares this a blackhole: the object must exist, but no call is made. */
    static void consume(Object object) {}

    static double nanos(Runnable work) {
        long start = System.nanoTime();
        work.run();
        return System.nanoTime() - start;
    }

    /** Long enough for the JIT to reach its last tier. */
    static void warmUp(Runnable work) {
        long start = System.nanoTime();
        do work.run(); while (System.nanoTime() - start < 1e9 * Math.min(scale, 1));
    }

    static double median(DoubleSupplier sample) {
        warmUp(sample::getAsDouble);
        long start = System.nanoTime();
        var values = new ArrayList<Double>();
        while (values.size() < 3 || System.nanoTime() - start < 2e8) values.add(sample.getAsDouble());
        Collections.sort(values);
        return values.get(values.size() / 2);
    }

    static long sumBelow(long n) {
        return n * (n - 1) / 2;
    }

    static void check(boolean holds) {
        if (!holds) throw new AssertionError("wrong result");
    }
}
