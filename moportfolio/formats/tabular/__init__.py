"""CSV files, workbooks and data frames as tables of cells."""
