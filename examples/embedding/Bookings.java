// Print the id of each booking that is expected to cancel.
//
//     javac Bookings.java Cancellation.java && java Bookings < upcoming.csv

import java.io.BufferedReader;
import java.io.InputStreamReader;

public class Bookings {
    public static void main(String[] arguments) {
        new BufferedReader(new InputStreamReader(System.in)).lines().skip(1).forEach(line -> {
            // No cell of this table has a comma or quotes.
            String[] cells = line.split(",", -1);
            Cancellation.Row row = Cancellation.Row.builder()
                .channel(cells[1])
                .daysAhead(number(cells[2]))
                .nights(number(cells[3]))
                .pricePerNight(number(cells[4]))
                .depositPaid(Boolean.valueOf(cells[5]))
                .earlierCancellations(number(cells[6]))
                .build();
            if (Cancellation.predict(row).equals("cancels")) System.out.println(cells[0]);
        });
    }

    private static double number(String cell) {
        return cell.isEmpty() ? Double.NaN : Double.parseDouble(cell);
    }
}
