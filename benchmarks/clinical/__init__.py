"""The reports for clinicians: their checks against a laboratory, and the source of their normal band."""
